"""Reads what users ask for from labels, annotations and the policy."""

"""Turns a changed object into guarded writes and a report."""

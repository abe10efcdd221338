"""Parsers and renderers. Pure: no clock, no cluster."""

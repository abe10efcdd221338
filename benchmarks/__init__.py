"""Measures Unstale on the embedded control plane: `make bench`, or `python -m benchmarks --help`."""

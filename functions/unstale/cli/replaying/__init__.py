"""Where `replay` gets its objects from, and how it has them reconciled."""

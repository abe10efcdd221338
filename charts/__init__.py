"""What `make chart` runs."""

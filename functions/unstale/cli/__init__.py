"""The `unstale` command."""

"""What an edit would cause, found by running the engine on an overlay of the cluster."""

"""What `check` and `explain` find out, and how they show it. Nothing here writes to the cluster."""

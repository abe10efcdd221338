"""Fresh reads and guarded writes: the only importer of the Kubernetes client."""

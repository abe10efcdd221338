"""The embedded control plane and the demo."""

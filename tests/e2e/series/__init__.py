"""A seeded series of changes, and a judge of what the pods really hold. It imports nothing of `check`."""

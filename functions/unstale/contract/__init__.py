"""What the engine and the handlers agree on: what a function declares, how it reads, and what it returns."""

"""What the engine and the handlers agree on: the view that a handler reads and the plan that it returns."""

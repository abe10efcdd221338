"""Tells chat rooms and Brokers of changes of state."""

"""One handler per function. Each reads through a view and says what should exist."""

"""The event source behind `unstale watch`."""

"""The manual, and the generator of its reference pages."""

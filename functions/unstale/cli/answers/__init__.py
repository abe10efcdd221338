"""What `check` and `explain` share: their options, and the rendering of the answer."""

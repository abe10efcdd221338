"""What is fresh and why: one answer, as data, for every command and report."""

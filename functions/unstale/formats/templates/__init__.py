"""Users' Jinja templates. Callers need only `jobs` and `sandbox`; the rest runs in the child process."""

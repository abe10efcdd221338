"""The error of everything that runs on this machine."""


class LocalError(Exception):
    """A program is missing or did not start, or something expected did not happen. The message says which."""


class CannotStart(LocalError):
    """A program did not come up, so nothing that needs it is worth trying."""

"""Errors, named for what the caller should do about them."""


class BadValue(ValueError):
    """A text or file makes no sense. The message names the cause and is safe to show."""


class ClusterError(Exception):
    """The cluster did not do what was asked. The message is one line and holds no Secret value."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(ClusterError):
    """Try again later: the API server is away or throttling, or time ran out."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class GroupDown(Unavailable):
    """The API server answers, but the server behind one of its aggregated groups does not."""


class Conflict(ClusterError):
    """Read again and decide again: the object is not the version that was read."""


class Denied(ClusterError):
    """A retry cannot help: a permission, quota, admission policy or validation rule said no."""


class Expired(ClusterError):
    """A watch or a list page asked for a version that the API server no longer has."""


class Oversized(ClusterError):
    """Ask for less: the answer was dropped before it could fill the memory."""

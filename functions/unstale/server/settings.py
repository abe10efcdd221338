"""The flags of `unstale serve` that shape its processes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    home: str
    workers: int
    threads: int
    concurrency: int
    request_seconds: int

"""What is asked of the template engine, what can go wrong, and the limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

MAX_TEMPLATE_BYTES = 16 * 1024
MAX_INPUT_BYTES = 8 * 1024 * 1024
MAX_OUTPUT_BYTES = 1024 * 1024
# Steps of the engine, for each template. They count work, so a busy machine reaches the same verdict as an idle one.
FUEL = 100_000
# For all templates of a job together. These catch what fuel does not count, such as the work inside one filter.
CPU_SECONDS = 3.0
MEMORY_BYTES = 256 * 1024 * 1024
# The processor time that the templates of one tenant may take in one period.
QUOTA_SECONDS = 9.0
QUOTA_PERIOD_SECONDS = 60.0
# Raise it whenever a filter's result is corrected, so that no receipt vouches for the earlier one.
REVISION = "1"

# Stands among the inputs for a Secret's value that the templates may not see.
WITHHELD = ...


class Job(NamedTuple):
    # The template of each key.
    data: dict[str, str]
    # A template that prints maps, whose entries become keys. Empty for none.
    data_from: str
    # By the name that templates use: maps, lists, text, bytes, numbers, booleans, None and WITHHELD.
    inputs: dict[str, Any]
    # Salts are made from it, so it has to stay the same for one author and differ between authors.
    identity: str


class Fault(StrEnum):
    """The values are the reasons of Events and conditions."""

    BAD_TEMPLATE = "BadTemplate"
    OVER_LIMIT = "TemplateLimit"
    TOO_LARGE = "TooLarge"
    WITHHELD = "SecretInConfigMap"


class TemplateFailure(Exception):
    """The same job will always fail this way. The text never holds a value of an input."""

    def __init__(self, fault: Fault, cause: str, field: str = "", place: str = "") -> None:
        super().__init__(fault, cause, field, place)
        self.fault = fault
        self.cause = cause
        # `data.KEY` or `dataFrom`.
        self.field = field
        # The line and column, in words.
        self.place = place

    def __str__(self) -> str:
        place = f"{self.field}, {self.place}" if self.place else self.field
        return f"{place}: {self.cause}" if place else self.cause


class OverQuota(Exception):
    """The job was not run, because its tenant has had its share for now."""


class Quota:
    """It protects the tenants of a server from each other. A command serves one person, and lifts it."""

    applies = True

    @classmethod
    @contextmanager
    def lifted(cls) -> Iterator[None]:
        cls.applies = False
        try:
            yield
        finally:
            cls.applies = True


def bad_template(cause: str) -> TemplateFailure:
    return TemplateFailure(Fault.BAD_TEMPLATE, cause)

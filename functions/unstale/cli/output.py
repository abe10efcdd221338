"""How commands print: text for people, or one JSON or YAML document for programs."""

import json
import sys

import click
import yaml
from rich.console import Console

from unstale.cli.options import Decorator
from unstale.model.objects import Json

API_VERSION = "unstale.dev/v1"


def output_option(*others: str, usual: tuple[str, ...] = ("text", "json", "yaml")) -> Decorator:
    """Adds the parameter `output`: one of these formats, by default the first of the usual ones."""
    formats, meaning = click.Choice([*usual, *others], case_sensitive=False), "The output format."
    return click.option("-o", "--output", type=formats, default=usual[0], show_default=True, help=meaning)


def print_document(output: str, kind: str, fields: Json) -> None:
    document = {"apiVersion": API_VERSION, "kind": kind, **fields}
    if output == "json":
        click.echo(json.dumps(document, indent=2))
    else:
        # The trip through JSON makes both formats hold the same plain values, and no YAML aliases.
        click.echo(yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False), nl=False)


def make_console() -> Console:
    """Colour only on a terminal and without NO_COLOR. Text is never read as markup, nor wrapped in a pipe."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)

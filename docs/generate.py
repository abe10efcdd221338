"""`make docs`: writes the reference pages from the code. Each page keeps the text above its marker."""

import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import click
import yaml

from charts.policy_forms import form_of
from charts.rights_table import COMPONENTS, rights_table
from unstale.cli.main import COMMANDS, main
from unstale.engine.sweep_record import SweepRecord
from unstale.handlers import REGISTRY
from unstale.model import marks
from unstale.model.kinds import KNATIVE_SERVICE, WORKLOAD_KINDS, Kind
from unstale.model.objects import Json
from unstale.model.outcomes import Reason, State
from unstale.server.metrics import Metrics
from unstale.source import process
from unstale.status.problems import Overview

DOCS = Path(__file__).resolve().parent
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
# These belong to no function, so nothing declares where they count.
_COMMON_KEYS = {
    marks.PAUSED: ("annotation", "any object"),
    marks.MODE: ("annotation", "any object"),
    marks.NOTIFY: ("label", "Secret"),
    marks.INSTALLATION: ("label", "the installation's own objects"),
}
_HEADINGS = {State.FRESH: "Warnings and notes", State.IGNORED: "Warnings and notes", State.CHANGED: "Writes"}


class UndescribedError(Exception):
    """descriptions.yaml and the code do not have the same names."""


def described(section: str, names: Collection[str]) -> Json:
    entries: Json = yaml.safe_load((DOCS / "descriptions.yaml").read_text())[section]
    if lacking := sorted({*names} - {*entries}):
        raise UndescribedError(f"describe {', '.join(lacking)} under `{section}` in docs/descriptions.yaml")
    if gone := sorted({*entries} - {*names}):
        raise UndescribedError(f"the code lacks {', '.join(gone)}, which docs/descriptions.yaml describes")
    return entries


def generated_pages() -> dict[Path, str]:
    pages = {}
    for write in (labels, policy, commands, reasons, metrics, rights, resources):
        path = DOCS / f"reference/{write.__name__}.md"
        pages[path] = (
            path.read_text().partition(MARKER)[0] + MARKER + "".join(f"\n{each}\n" for each in write())
        )
    return pages


def labels() -> Iterator[str]:
    sections = {"For every function": _COMMON_KEYS}
    for handler in sorted(REGISTRY, key=lambda each: each.name != "rollout"):
        keys = handler.keys
        parts = (("label", {**keys.opt_in, **keys.labels}), ("annotation", keys.annotations))
        sections[f"For `{handler.name}`"] = {
            key: (part, _kinds(kinds)) for part, found in parts for key, kinds in found.items()
        }
    meaning = described("keys", [key for each in sections.values() for key in each])
    for heading, places in sections.items():
        yield f"## {heading}"
        rows = ((_key(key), *places[key], meaning[key]) for key in meaning if key in places)
        yield _table(("Key", "Type", "On", "Meaning"), rows)
    records = described("records", REGISTRY.records)
    yield "## Written by Unstale"
    yield "Leave these out of your manifests."
    yield _table(("Key", "Meaning"), ((_key(key), text) for key, text in records.items()))


def policy() -> Iterator[str]:
    entries = described("policy", REGISTRY.policy_keys)
    rows = (
        (f"`{key}`", each["meaning"], form_of(key).description, each["default"])
        for key, each in entries.items()
    )
    yield _table(("Key", "Meaning", "Takes", "Default"), rows)


def commands() -> Iterator[str]:
    top = click.Context(main, info_name="unstale")
    found = {name: command for name in COMMANDS if (command := main.get_command(top, name))}
    options = {name: [*_options(command, top)] for name, command in found.items()}
    common = [row for row in options["plan"] if row in options["serve"]]
    yield "## Common options"
    yield "Every command that uses a cluster takes these."
    yield _table(("Option", "Meaning"), common)
    for name, command in found.items():
        context = click.Context(command, top, name)
        text, _, examples = inspect.cleandoc(command.help or "").partition("\n\n\b\nExamples:\n")
        yield f"## `unstale {name}`"
        yield f"Usage: `{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
        yield text
        yield "```sh\n" + inspect.cleandoc(f"\n{examples}") + "\n```"
        if own := [row for row in options[name] if row not in common]:
            yield _table(("Option", "Meaning"), own)


def reasons() -> Iterator[str]:
    found = sorted(filter(None, Reason))
    meaning = described("reasons", found)
    sections: dict[str, list[Reason]] = {}
    for reason in sorted(found, key=lambda each: (each.state == State.CHANGED, each.state.rank)):
        heading = _HEADINGS.get(reason.state, f"State `{reason.state.verdict}`")
        sections.setdefault(heading, []).append(reason)
    for heading, members in sections.items():
        width = 3 if any(each.remedy for each in members) else 2
        rows = ((f"`{each}`", meaning[each], each.remedy and f"{each.remedy}.")[:width] for each in members)
        yield f"## {heading}"
        yield _table(("Reason", "Meaning", "Remedy")[:width], rows)


def metrics() -> Iterator[str]:
    # The Prometheus client has no public way to the label names of a metric that has no sample yet.
    of_serve: Iterable[Any] = Metrics()._exposed._collector_to_names
    families = {
        "watch": [(each, each._labelnames) for each in _watch_families() if hasattr(each, "_labelnames")],
        "serve": [(each.describe()[0], each._labelnames) for each in of_serve],
    }
    found = {
        each.name + "_total" * (each.type == "counter"): (command, each.type, _code(names))
        for command in families
        for each, names in families[command]
    }
    meaning = described("metrics", found)
    for command in families:
        rows = (
            (f"`{name}`", *found[name][1:], meaning[name]) for name in meaning if found[name][0] == command
        )
        yield f"## From `unstale {command}`"
        yield _table(("Metric", "Type", "Labels", "Meaning"), rows)


def rights() -> Iterator[str]:
    roles = [each for each in rights_table()["roles"] if each["account"] == "functions"]
    yield "## Rights of every installation"
    rows = (
        (f"`{each['name']}`{' (in the home namespace only)' * each.get('home', False)}", _rules([each]))
        for each in roles
        if not each["component"]
    )
    yield _table(("Role", "Grants"), rows)
    yield "## Components"
    rows_of_components = (
        (f"`{name}`", text, _rules(each for each in roles if each["component"] == name))
        for name, text in described("components", COMPONENTS).items()
    )
    yield _table(("Component", "Is for", "Grants"), rows_of_components)


def resources() -> Iterator[str]:
    for name in ("derivations", "freshnessreports"):
        spec = yaml.safe_load((DOCS.parent / f"functions/unstale/crds/{name}.yaml").read_text())["spec"]
        schema = spec["versions"][0]["schema"]["openAPIV3Schema"]
        yield f"## {spec['names']['kind']}"
        yield schema["description"]
        yield _table(("Field", "Type", "Meaning"), _fields(schema, ""))


def _watch_families() -> list[Any]:
    source = mock.MagicMock(**{"queue.backlog.return_value": (0, 0)})
    with mock.patch.multiple(
        process,
        read_sweep_record=lambda *_: SweepRecord(None, {}, {}),
        read_overview=lambda *_: Overview(),
        home_pause=lambda *_: None,
    ):
        return [*process.SourceMetrics(source, mock.Mock(), marks.DEFAULT_HOME).collect()]


def _options(command: click.Command, context: click.Context) -> Iterator[tuple[str, str]]:
    for each in command.params:
        if isinstance(each, click.Option) and (record := each.get_help_record(context)):
            yield f"`{record[0]}`", " ".join(record[1].split())


def _rules(roles: Iterable[Json]) -> str:
    return "; ".join(
        f"{', '.join(rule['verbs'])} on "
        + _code(".".join(filter(None, (each, rule["group"]))) for each in rule["resources"])
        + (f" named `{rule['name']}`" if "name" in rule else "")
        for role in roles
        for rule in role["rules"]
    )


def _fields(schema: Json, path: str) -> Iterator[tuple[str, str, str]]:
    if path and "description" in schema:
        yield f"`{path}`", schema["type"], schema["description"]
    for name, inner in schema.get("properties", {}).items():
        yield from _fields(inner, f"{path}.{name}".lstrip("."))
    for part, step in (("additionalProperties", ".NAME"), ("items", "[]")):
        if part in schema:
            yield from _fields(schema[part], path + step)


def _kinds(kinds: Collection[Kind]) -> str:
    is_any = {*WORKLOAD_KINDS} <= {*kinds}
    rest = (each for each in kinds if not (is_any and each in WORKLOAD_KINDS))
    names = ("Knative Service" if each == KNATIVE_SERVICE else each.name for each in rest)
    return ", ".join([*["workload"] * is_any, *names])


def _key(key: str) -> str:
    return f"`{key}NAME`" if key.endswith("/") else f"`{key}`"


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{each}`" for each in words)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


if __name__ == "__main__":
    try:
        for page, content in generated_pages().items():
            page.write_text(content)
    except UndescribedError as error:
        raise SystemExit(str(error)) from None

"""The command line."""

import importlib.util
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import click
import orjson

from benchmarks.lab import FULL, QUICK, Lab
from benchmarks.machine import hardware
from benchmarks.rows import PEER_ROWS, ROWS
from unstale.local.waiting import LocalError
from unstale.model.errors import ClusterError
from unstale.model.objects import Json


@click.command()
@click.option("--only", type=click.Choice([*ROWS]), multiple=True, help="Run this row; may be repeated.")
@click.option("--rounds", type=click.IntRange(1), help="Measured rounds, in place of each row's own number.")
@click.option("--quick", is_flag=True, help="Tiny sizes and one round, to try the harness.")
@click.option("--crds", is_flag=True, help="Serve small OpenShift, Knative and Argo CRDs too.")
@click.option("--kopf/--no-kopf", default=True, help="Whether a kopf operator joins the fan-out rows.")
@click.option(
    "--concurrency", type=click.IntRange(1, 256), help="For `unstale serve`, in place of its default."
)
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Compare with the release that `pip install --target` put into this folder, and not with kopf.",
)
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path),
    help=f"Compare the rows {', '.join(PEER_ROWS)} with this program, which must follow Reloader's annotation. "
    "It gets KUBECONFIG and no arguments. Reloader listens on port 9090 of every address.",
)
@click.option(
    "--large-copies",
    type=click.IntRange(1),
    help="Namespaces in the row large-secret. Mind the memory in docs/develop/benchmarks.md.",
)
@click.option("--json", "file", type=click.Path(dir_okay=False, path_type=Path), help="Save every sample.")
def main(
    only: tuple[str, ...],
    rounds: int | None,
    quick: bool,
    crds: bool,
    kopf: bool,
    concurrency: int | None,
    against: Path | None,
    peer: Path | None,
    large_copies: int | None,
    file: Path | None,
) -> None:
    """Measure Unstale against its goals. A missed goal is reported; a wrong result is an error."""
    if sys.platform != "linux":
        raise click.ClickException("the benchmarks read /proc, so they need Linux")
    if against and not (against / "unstale").is_dir():
        raise click.ClickException(f"{against} holds no package unstale")
    rows = PEER_ROWS if peer else ROWS
    if peer and (against or set(only) - rows.keys()):
        raise click.UsageError(f"--peer takes only the rows {', '.join(rows)}, and no --against")
    kopf = kopf and not (against or peer)
    if kopf and not importlib.util.find_spec("kopf"):
        raise click.ClickException("kopf is not installed: run `make bench`, or pass --no-kopf")
    sizes = QUICK if quick else FULL
    lab = Lab(
        replace(sizes, large_copies=large_copies or sizes.large_copies),
        rounds or (1 if quick else None),
        crds,
        kopf,
        concurrency=concurrency,
        against=against,
        peer=peer,
    )
    try:
        setting = {"hardware": hardware(), "cluster": lab.description}
    except LocalError as error:
        raise click.ClickException(str(error)) from None
    click.echo("\n".join(f"{name.capitalize()}: {text}" for name, text in setting.items()))
    results: Json = {**setting, "sizes": asdict(lab.sizes), "concurrency": concurrency, "rows": {}}
    _save(file, results)
    for name in dict.fromkeys(only) or rows:
        started = time.monotonic()
        try:
            row = rows[name](lab)
        except (LocalError, ClusterError) as error:
            raise click.ClickException(f"{name}: {error}") from None
        click.echo(f"\n{row.title} [{name}, took {time.monotonic() - started:.0f} s]")
        click.echo("\n".join(f"  {line}" for line in row.lines()))
        results["rows"][name] = row.as_json()
        _save(file, results)


def _save(file: Path | None, results: Json) -> None:
    try:
        if file:
            file.write_bytes(orjson.dumps(results, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    except OSError as error:
        raise click.ClickException(f"cannot write {file}: {error.strerror}") from None


if __name__ == "__main__":
    main()

"""`unstale doctor`: whether an installation can work, and how to mend it."""

import sys
from collections import Counter
from dataclasses import asdict

import click
from rich.console import Console
from rich.text import Text

from unstale.cli.diagnosis.examination import await_start, examine
from unstale.cli.locating import find_home
from unstale.cli.options import Access, access_options, seconds_in
from unstale.cli.output import make_console, output_option, print_document
from unstale.model.findings import Finding, Verdict

_STYLES = {
    Verdict.OK: "green",
    Verdict.WARNING: "yellow",
    Verdict.FAILURE: "bold red",
    Verdict.UNKNOWN: "cyan",
}
_EXIT_CODES = {"sound": 0, "broken": 1, "unknown": 2}


@click.command()
@click.option("--notify", is_flag=True, help="Send a test message to each receiver of notifications.")
@click.option(
    "--wait",
    metavar="DURATION",
    default="2m",
    show_default=True,
    callback=lambda context, parameter, text: seconds_in(text, "--wait"),
    help="How long to wait for an installation that is starting.",
)
@access_options
@output_option()
def doctor(notify: bool, wait: float, access: Access, home: str, output: str) -> None:
    """Check whether an installation can work, and say how to mend it.

    Changes nothing. Exits with 0 if it is sound (warnings aside), 1 on a failure, and 2 if that could not be told.

    \b
    Examples:
      unstale doctor
      unstale doctor --notify
      unstale doctor --home-namespace ops -o json
    """
    console = make_console()
    findings = []
    cluster = access.cluster()
    home = find_home(cluster, home)
    await_start(
        cluster, home, wait, lambda what: click.echo(f"Unstale is starting; waiting for {what}.", err=True)
    )
    for check, finding in examine(cluster, home, notify=notify):
        findings.append((check, finding))
        if output == "text":
            _print_finding(console, check, finding)
    counts = Counter(finding.verdict for _, finding in findings)
    result = "broken" if counts[Verdict.FAILURE] else "unknown" if counts[Verdict.UNKNOWN] else "sound"
    held = any(check in ("home", "holds") and each.verdict == Verdict.WARNING for check, each in findings)
    if output == "text":
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        summary = "Not all could be checked" if result == "unknown" else f"The installation is {result}"
        console.print(f"\n{summary}: {tally}." + held * " A pause or audit mode holds writes back.")
    else:
        rows = [{"check": check, **asdict(finding)} for check, finding in findings]
        print_document(output, "Diagnosis", {"home": home, "result": result, "held": held, "findings": rows})
    sys.exit(_EXIT_CODES[result])


def _print_finding(console: Console, check: str, finding: Finding) -> None:
    verdict = (f"{finding.verdict:<9}", _STYLES[finding.verdict])
    console.print(Text.assemble(verdict, f"{check:<13}", finding.message), soft_wrap=True)
    if finding.remedy:
        # Never wrapped by us, so that a command can be copied.
        console.print(Text.assemble(" " * 9, (f"{'remedy':<13}", "dim"), finding.remedy), soft_wrap=True)

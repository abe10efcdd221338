"""Runs every check. One that cannot read what it needs says so, and the others go on."""

from collections.abc import Callable, Iterator
from http import HTTPStatus

from unstale.cli.diagnosis.basics import check_home, check_kinds, check_reboots, describe_policy
from unstale.cli.diagnosis.installation import Installation
from unstale.cli.diagnosis.peers import check_peers
from unstale.cli.diagnosis.permissions import check_permissions, check_source_permissions
from unstale.cli.diagnosis.readiness import check_delivery, check_functions
from unstale.cli.diagnosis.sinks import check_sinks
from unstale.cli.diagnosis.sources import check_sources, check_sweep
from unstale.cluster.client import Cluster
from unstale.engine.policy import read_policy
from unstale.handlers import REGISTRY
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.findings import Finding, Verdict, failure, ok
from unstale.model.kinds import CONFIG_MAP
from unstale.model.marks import POLICY_NAME
from unstale.model.refs import Ref

Check = Callable[[Installation], Iterator[Finding]]

_CHECKS: tuple[tuple[str, Check], ...] = (
    ("kinds", check_kinds),
    ("permissions", check_permissions),
    ("permissions", check_source_permissions),
    ("functions", check_functions),
    ("delivery", check_delivery),
    ("sources", check_sources),
    ("sources", check_sinks),
    ("sweep", check_sweep),
    ("peers", check_peers),
    ("reboots", check_reboots),
)


def examine(cluster: Cluster, home: str) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check. Raises if the cluster or the policy cannot be read at all."""
    version = cluster.api.request("GET", "/version").body.get("gitVersion")
    cluster.get(Ref(CONFIG_MAP, home, POLICY_NAME), metadata_only=True)
    yield "connection", ok(f"Kubernetes {version} at {cluster.api.connection.host}")
    installation = Installation(cluster, REGISTRY.read_policy(home, None))
    about_home = _run(check_home, installation)
    yield from (("home", finding) for finding in about_home)
    if any(finding.verdict == Verdict.FAILURE for finding in about_home):
        return
    try:
        installation = Installation(cluster, read_policy(REGISTRY, home, cluster.get))
        yield "policy", describe_policy(installation.policy)
    except BadValue as error:
        problem = f"the policy is invalid, so nothing is written: {error}"
        yield "policy", failure(problem, f"kubectl edit -n {home} configmap {POLICY_NAME}")
    for name, check in _CHECKS:
        yield from ((name, finding) for finding in _run(check, installation))


def _run(check: Check, installation: Installation) -> list[Finding]:
    findings: list[Finding] = []
    try:
        findings += check(installation)
    except (ClusterError, BadValue) as error:
        forbidden = isinstance(error, Denied) and error.status == HTTPStatus.FORBIDDEN
        remedy = "run doctor as a cluster admin" if forbidden else "mend that, or wait, and run doctor again"
        findings.append(Finding(Verdict.UNKNOWN, str(error), remedy))
    return findings

"""Runs every check. One that cannot read what it needs says so, and the others go on."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from itertools import product

from unstale.cli.diagnosis.delivery import check_delivery, check_functions, check_sources
from unstale.cli.diagnosis.installation import RIGHTS, Installation
from unstale.cli.diagnosis.permissions import check_permissions
from unstale.cli.diagnosis.sweeps import check_sweep, still_starting
from unstale.cluster.client import Cluster, Query
from unstale.contract.handler import Peer
from unstale.contract.inputs import pause_on
from unstale.contract.modes import AUDIT, MODE, audit_asked_by
from unstale.contract.policy import Policy
from unstale.engine.policy import read_policy
from unstale.engine.view import ScanningView
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model import marks
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.findings import Finding, Verdict, failure, ok, warning
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE
from unstale.model.marks import NOTIFY, PAUSED, POLICY_NAME
from unstale.model.refs import Ref, namespace_ref
from unstale.status.notifications import news
from unstale.status.notifications.notifier import Undelivered, read_receivers

_PARTS = (check_permissions, check_functions, check_delivery, check_sources, check_sweep)
POLL_SECONDS = 2.0
_KNOWN = "Reloader, Wave, Reflector or trust-manager"


def await_start(cluster: Cluster, home: str, seconds: float, say: Callable[[str], None]) -> None:
    """Until the installation has started, or the time is up. The checks report a read that is refused here."""
    deadline, said = time.monotonic() + seconds, ""
    with suppress(Denied, BadValue):
        while time.monotonic() < deadline and (
            awaited := still_starting(Installation(cluster, Policy(home)))
        ):
            if awaited != said:
                say(said := awaited)
            time.sleep(POLL_SECONDS)


def examine(cluster: Cluster, home: str, *, notify: bool) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check. Raises if the cluster or the policy cannot be read at all."""
    version = cluster.api.request("GET", "/version").body.get("gitVersion")
    cluster.get(Ref(CONFIG_MAP, home, POLICY_NAME), metadata_only=True)
    yield "connection", ok(f"Kubernetes {version} at {cluster.api.connection.host}")
    installation = Installation(cluster, REGISTRY.read_policy(home, None), notify)
    for check in (
        check_home,
        check_policy,
        check_holds,
        check_kinds,
        *_PARTS,
        check_peers,
        check_reboots,
        check_notify,
    ):
        name = check.__name__.removeprefix("check_")
        try:
            for finding in check(installation):
                yield name, finding
                if check is check_home and finding.verdict == Verdict.FAILURE:
                    return
        except (ClusterError, BadValue) as error:
            forbidden = isinstance(error, Denied) and error.status == HTTPStatus.FORBIDDEN
            remedy = (
                "run doctor as a cluster admin" if forbidden else "mend that, or wait, and run doctor again"
            )
            yield name, Finding(Verdict.UNKNOWN, str(error), remedy)


def check_home(installation: Installation) -> Iterator[Finding]:
    name = installation.home
    home = installation.cluster.get(namespace_ref(name), metadata_only=True)
    if home is None:
        yield failure(
            f"the namespace {name} does not exist",
            "kubectl apply -f knative/namespace.yaml, or name yours with --home-namespace",
        )
    elif home.terminating:
        yield failure(
            f"the namespace {name} is being deleted, so nothing is written",
            "wait until it is gone, then install again and restore your sources",
        )
    elif paused := pause_on(home):
        yield warning(
            f"nothing is written anywhere, since {paused}",
            f"kubectl {'label' if PAUSED in home.labels else 'annotate'} namespace {name} {PAUSED}-",
        )
    else:
        yield ok(f"the namespace {name} exists and is not paused")


def check_policy(installation: Installation) -> Iterator[Finding]:
    """The later checks go by the policy that this one reads, or by the defaults if it is invalid."""
    try:
        installation.policy = policy = read_policy(REGISTRY, installation.home, installation.cluster.get)
    except BadValue as error:
        remedy = _edit_policy(
            installation, f"kubectl edit -n {installation.home} configmap {POLICY_NAME}", "KEY=VALUE"
        )
        yield failure(f"the policy is invalid, so nothing is written: {error}", remedy)
        return
    where = f"in {policy.scope_text}" if policy.only_namespaces else "in every namespace"
    if policy.functions:
        yield ok(f"{', '.join(policy.functions)} {where}")
    else:
        yield warning(
            "every function is off",
            _edit_policy(installation, "remove the key `functions` from the policy", "functions=all"),
        )


def _edit_policy(installation: Installation, by_hand: str, value: str) -> str:
    """The policy may be the user's own although the chart made the rest."""
    found = installation.named(CONFIG_MAP, POLICY_NAME)
    return installation.remedy(by_hand, f"policy.{value}", about=found) if found else by_hand


def check_holds(installation: Installation) -> Iterator[Finding]:
    """Audit mode and pauses, for the cluster and for whole namespaces."""
    policy, cluster = installation.policy, installation.cluster
    if policy[MODE] == AUDIT:
        remedy = "once `unstale check` shows what you expect: " + _edit_policy(
            installation, "remove the key `mode` from the policy", "mode=enforce"
        )
        yield warning("the policy asks for audit mode, so what is due is reported and not written", remedy)
    named = (cluster.get(namespace_ref(name), metadata_only=True) for name in policy.scope)
    listed = filter(None, named) if policy.scope else cluster.list(Query(NAMESPACE, metadata_only=True))
    namespaces = [each for each in listed if policy.covers(each.ref.name)]
    if paused := [each.ref.name for each in namespaces if pause_on(each) and each.ref.name != policy.home]:
        yield warning(f"these namespaces are paused: {some(paused)}", f"unstale resume -n {paused[0]}")
    if audited := [each.ref.name for each in namespaces if audit_asked_by(policy, each, ()) == str(each.ref)]:
        remedy = f"remove {marks.MODE} from each that is to be written to"
        yield warning(f"these namespaces ask for audit mode: {some(audited)}", remedy)
    if not (policy[MODE] == AUDIT or paused or audited):
        yield ok("audit mode is off, and no other namespace is paused")


def check_kinds(installation: Installation) -> Iterator[Finding]:
    functions = installation.policy.functions
    used = (need.kind for need in REGISTRY.needs(functions))
    optional = {kind: RIGHTS.component_of(kind) for kind in used if RIGHTS.component_of(kind)}
    served = [kind for kind in optional if installation.cluster.serves(kind)]
    for component in dict.fromkeys(map(optional.get, served)):
        names = (kind.resource for kind in served if optional[kind] == component)
        yield ok(f"served (component {component}): {', '.join(names)}")
    if absent := [kind.resource for kind in optional if kind not in served]:
        yield ok(f"not served: {', '.join(absent)}")
    for function in functions:
        if (any_of := REGISTRY[function].idle_without) and not any(map(installation.in_use, any_of)):
            yield ok(f"{function} is idle: it has no {any_of[0].name} to read")
    for name in REGISTRY.chosen_kinds(installation.policy):
        if not any(map(name.names, installation.chosen)):
            yield warning(
                f"the policy lists the kind {name}, which the cluster does not serve",
                "name it with its group, as `kubectl api-resources -o name` does",
            )


def check_reboots(installation: Installation) -> Iterator[Finding]:
    view = ScanningView(installation.new_context())
    findings = [finding for handler in REGISTRY for finding in handler.reboots(view)]
    yield from findings or [ok("no pool or hosted cluster has opted in, so no node is rebooted")]


def check_peers(installation: Installation) -> Iterator[Finding]:
    running: dict[Peer, dict[Ref, list[str]]] = defaultdict(dict)
    try:
        for deployment in installation.cluster.list(Query(DEPLOYMENT)):
            for container, peer in product(
                deployment.at("spec", "template", "spec", "containers"), REGISTRY.peers
            ):
                image = re.split("[:@]", container["image"].rpartition("/")[2])[0]
                if image == peer.image and deployment.at("spec", "replicas"):
                    running[peer].setdefault(deployment.ref, []).extend(container.get("args") or ())
    except Denied:
        message = "you may not list Deployments everywhere, so other controllers were not looked for"
        yield warning(message, f"ask whether {_KNOWN} runs in this cluster")
        return
    policy, view = installation.policy, ScanningView(installation.new_context())
    for peer, deployments in running.items():
        who = f"{peer.name} ({some(deployments)})"
        arguments = [each for own in deployments.values() for each in own]
        if peer.name in policy.compat and REGISTRY.peers[peer] in policy.functions:
            yield failure(
                f"{who} runs while the policy's compat follows its annotations too, so both act",
                f"scale it to zero, or remove {peer.name} from compat",
            )
        elif shared := list(peer.overlap(view, arguments, REGISTRY.opt_in)):
            yield failure(
                f"{who} is set to write what Unstale writes: {some(shared)}",
                f"take each of these away from either {peer.name} or Unstale",
            )
        elif view.unlisted:
            raise view.unlisted[0][1]
        else:
            yield ok(f"{who} runs, and shares no object with Unstale")
    if not running:
        yield ok(f"no {_KNOWN} is running")


def check_notify(installation: Installation) -> Iterator[Finding]:
    """Unless asked to send, it is silent where there are no receivers or they cannot be read."""
    home, receivers = installation.home, {}
    with suppress(*() if installation.notify else [ClusterError]):
        receivers = read_receivers(installation.cluster, home)
    if installation.notify and not receivers:
        remedy = "create one with the keys url and format, and label it"
        yield failure(f"no Secret in {home} has the label {NOTIFY}=true", remedy)
    for name, receiver in receivers.items():
        edit = f"kubectl edit -n {home} secret {name}"
        if isinstance(receiver, BadValue):
            yield failure(f"the receiver {name} is invalid: {receiver}", edit)
        elif not installation.notify:
            yield ok(f"the receiver {name} hears of {', '.join(receiver.on)}; --notify tries it")
        else:
            try:
                receiver.send([news.TEST], attempts=1)
                yield ok(f"the receiver {name} took a test message, sent from this machine")
            except Undelivered as error:
                yield failure(f"the receiver {name} did not take the test message: {error}", edit)

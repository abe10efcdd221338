"""Whether another controller is set to write what we write."""

import re
from collections import defaultdict
from collections.abc import Iterator

from unstale.cli.diagnosis.installation import Installation
from unstale.cluster.client import Query
from unstale.contract.handler import Peer
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.errors import Denied
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import DEPLOYMENT
from unstale.model.refs import Ref

_KNOWN = "Reloader, Wave, Reflector or trust-manager"


def check_peers(installation: Installation) -> Iterator[Finding]:
    try:
        running = _running_peers(installation)
    except Denied:
        message = "you may not list Deployments everywhere, so other controllers were not looked for"
        yield warning(message, f"ask whether {_KNOWN} runs in this cluster")
        return
    policy, view = installation.policy, installation.new_view()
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


def _running_peers(installation: Installation) -> dict[Peer, dict[Ref, list[str]]]:
    """The Deployments of each, with their arguments."""
    by_image = {peer.image: peer for peer in REGISTRY.peers}
    running: dict[Peer, dict[Ref, list[str]]] = defaultdict(dict)
    for deployment in installation.cluster.list(Query(DEPLOYMENT)):
        for container in deployment.at("spec", "template", "spec", "containers"):
            image = re.split("[:@]", container["image"].rpartition("/")[2])[0]
            if image in by_image and deployment.at("spec", "replicas"):
                running[by_image[image]].setdefault(deployment.ref, []).extend(container.get("args") or ())
    return running

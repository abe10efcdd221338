"""What `pause` and `resume` share."""

from collections.abc import Sequence

from unstale.cli.arguments import Named
from unstale.cluster.client import Cluster
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject
from unstale.model.refs import namespace_ref

# Flux removes the fields of every manager whose name starts with `kubectl`, and leaves the others alone.
FIELD_MANAGER = "unstale-pause"


def find_switch(cluster: Cluster, words: Sequence[str], namespace: str, home: str) -> tuple[KubeObject, str]:
    """The object that holds the pause, and what that covers, in words."""
    ref = (
        Named(words, namespace).ref(cluster.api.connection.namespace)
        if words
        else namespace_ref(namespace or home)
    )
    everywhere = ref == namespace_ref(home)
    if not cluster.serves(ref.kind) or (found := cluster.get(ref, metadata_only=True)) is None:
        raise BadValue(f"{ref} does not exist" + ("; name yours with --home-namespace" if everywhere else ""))
    return found, "everywhere" if everywhere else str(ref)

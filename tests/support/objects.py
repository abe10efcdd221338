"""Objects as the API server would return them, for tests that need no cluster."""

from unstale.model.kinds import kind_of
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


def stored(body):
    metadata = {"uid": "uid-1", "resourceVersion": "1", **body["metadata"]}
    ref = Ref(kind_of(body["apiVersion"], body["kind"]), metadata.get("namespace", ""), metadata["name"])
    return KubeObject(ref, body | {"metadata": metadata})

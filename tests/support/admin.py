"""The user of a test, who also reads Events."""

from unstale.cluster.client import collection_path
from unstale.local.admin import Admin
from unstale.model.kinds import EVENT


class Observer(Admin):
    def events(self, ref):
        """The Events about this object, oldest first."""
        about = {"kind": ref.kind.name, "name": ref.name, "namespace": ref.namespace}
        fields = ",".join(f"involvedObject.{name}={value}" for name, value in about.items())
        found = self.cluster.api.request("GET", collection_path(EVENT), {"fieldSelector": fields}).body[
            "items"
        ]
        return sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))

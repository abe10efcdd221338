"""Reaches the installed functions through the API server's proxy, with the user's own credentials."""

from http import HTTPStatus

from unstale.cli.replaying.sending import Request, read_answer, unanswered
from unstale.cluster.answers import parse_status
from unstale.cluster.client import Cluster, object_path
from unstale.cluster.transport import TransportError
from unstale.model.errors import Unavailable
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE, SERVICE
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Report
from unstale.model.refs import Ref
from unstale.source.sink import ANSWER_SECONDS

NAME = "unstale"
# The proxy reaches only pods in a Service's own namespace, and a Knative Service at zero has none.
# Knative's activator holds a request until it has started one, whichever ingress the cluster uses.
ACTIVATOR = Ref(SERVICE, "knative-serving", "activator-service")


class Installed:
    """The functions in the home namespace, in either layout."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        self._cluster = cluster
        self._deployment = Ref(DEPLOYMENT, home, NAME)
        knative = cluster.get(Ref(KNATIVE_SERVICE, home, NAME)) if cluster.serves(KNATIVE_SERVICE) else None
        # Halfway through a move between the layouts both exist, and either can answer.
        if knative and (revision := knative.at("status", "latestReadyRevisionName")):
            self._service = ACTIVATOR
            self._headers = {"Knative-Serving-Namespace": home, "Knative-Serving-Revision": revision}
        else:
            _check_standalone(cluster.get(self._deployment), knative, home)
            self._service, self._headers = Ref(SERVICE, home, NAME), {}

    def attempt(self, request: Request) -> Report:
        event, connection = request.encode(), self._cluster.api.connection
        path = f"{object_path(self._service)}:http/proxy/"
        try:
            answer = connection.send("POST", path, event.headers | self._headers, event.body, ANSWER_SECONDS)
        except TransportError as error:
            return unanswered(connection.host, error)
        refusal = parse_status(answer.body)
        if refusal.get("kind") != "Status":
            return read_answer(answer)
        return self._refused(answer.status, str(refusal.get("message", "")))

    def _refused(self, code: int, message: str) -> Report:
        """The answer is the API server's own, so the event did not get through."""
        namespace = self._service.namespace
        if code == HTTPStatus.FORBIDDEN:
            raise Unavailable(
                f"you may not create services/proxy in {namespace}; ask for that, or use --local"
            )
        if code == HTTPStatus.TOO_MANY_REQUESTS or self._is_starting():
            return Report(retry=f"{self._service} cannot take the event yet: {message}")
        raise Unavailable(
            f"the API server cannot reach {self._service}: {message}. "
            f"If a NetworkPolicy in {namespace} keeps it out, admit it, or use --url or --local"
        )

    def _is_starting(self) -> bool:
        found = self._cluster.get(self._deployment) if self._service != ACTIVATOR else None
        return found is not None and not found.at("status", "availableReplicas")


def _check_standalone(deployment: KubeObject | None, knative: KubeObject | None, home: str) -> None:
    if deployment is None and knative:
        raise Unavailable(f"{knative.ref} has no ready Revision; run `unstale doctor`, or use --local")
    if deployment is None:
        raise Unavailable(f"Unstale is not installed in {home}; give --home-namespace, --url or --local")
    if deployment.at("spec", "replicas") == 0:
        raise Unavailable(
            f"{deployment.ref} is scaled to 0, and nothing starts it; scale it up, or use --local"
        )

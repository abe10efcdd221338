"""The real engine in this process, against the real API server, with a clock and a record of its requests."""

from collections import namedtuple
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support import marks
from tests.support.admin import Observer
from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.engine.engine import Engine
from unstale.local import samples
from unstale.model.outcomes import State
from unstale.status.chains import around
from unstale.status.survey import Survey

Request = namedtuple("Request", "method path query content")


class RecordingApi(Api):
    def __init__(self, connection):
        super().__init__(connection)
        self.requests = []
        # The size of each answer.
        self.sizes = []

    def request(self, method, path, query=None, body=None, **options):
        content = "PartialObjectMetadata" not in options.get("accept", "")
        if not (method == "GET" and path.startswith("/apis") and path.count("/") <= 3):
            self.requests.append(Request(method, path, dict(query or {}), content))
        answer = super().request(method, path, query, body, **options)
        self.sizes.append(answer.size)
        return answer


class World:
    """`event` and `sweep` return the outcomes by target; `requests` and `writes` are those of the last of them."""

    def __init__(self, admin, home, clock=lambda: datetime.now(UTC)):
        self.admin = Observer(admin.cluster)
        self.home = home
        self.api = RecordingApi(admin.cluster.api.connection)
        self.ahead = timedelta()
        self.expects_bugs = False
        self._clock = clock
        self._outcomes = []
        self.engine = Engine(
            Cluster(self.api), home, clock=self.now, on_outcome=lambda each, _: self._outcomes.append(each)
        )

    def now(self):
        return self._clock() + self.ahead

    def advance(self, **delta):
        self.ahead += timedelta(**delta)

    def policy(self, **settings):
        data = {name.replace("_", "-"): value for name, value in settings.items()}
        return self.admin.apply(samples.config_map(self.home, marks.POLICY_NAME, data))

    def event(self, ref, **options):
        return self._run(lambda: self.engine.reconcile(ref, **options))

    def sweep(self, **options):
        return self._run(lambda: self.engine.sweep(uuid4().hex, **options))

    def check(self):
        return {each.target: each for each in Survey(self.engine).everything()}

    def around(self, source, **options):
        """As `check --from` has it."""
        return around(Survey(self.engine, **options), source, guess=True)

    def add(self, obj):
        """Creates the object and delivers its event."""
        ref = self.admin.create(obj)
        self.event(ref)
        return ref

    def edit(self, ref, patch):
        self.admin.patch(ref, patch)
        return self.event(ref)

    def put(self, ref, **data):
        """Sets keys of a ConfigMap or Secret; None removes one."""
        return self.edit(ref, data_patch(ref, data))

    def annotate(self, ref, annotations):
        return self.edit(ref, {"metadata": {"annotations": annotations}})

    def label(self, ref, labels):
        return self.edit(ref, {"metadata": {"labels": labels}})

    def remove(self, ref):
        self.admin.delete(ref)
        return self.event(ref)

    def data(self, ref):
        found = self.admin.get(ref)
        return found and {key: value.decode(errors="replace") for key, value in found.data.items()}

    def warnings(self, ref):
        return {
            each["reason"]: each["message"] for each in self.admin.events(ref) if each["type"] == "Warning"
        }

    def restarts(self, ref):
        return sum(each["reason"] == "Restarted" for each in self.admin.events(ref))

    def marker(self, ref):
        return self.admin.get(ref).at("spec", "template", "metadata", "annotations", marks.RESTARTED_FOR)

    @property
    def requests(self):
        return self.api.requests

    @property
    def writes(self):
        """Those to targets: Events, token reviews, the ledger and the digest key aside."""
        own = f"/namespaces/{self.home}/"
        return [
            each
            for each in self.requests
            if each.method != "GET"
            and "/events" not in each.path
            and not each.path.endswith("/tokenreviews")
            and "unstale-ledger" not in each.path
            and not (each.method == "POST" and own in each.path)
        ]

    def _run(self, work):
        self.api.requests, self._outcomes = [], []
        self.report = work()
        bugs = [each for each in self._outcomes if each.state == State.FAILED and "internal" in each.message]
        assert self.expects_bugs or not bugs
        return {each.target: each for each in self._outcomes}


def data_patch(ref, data):
    if ref.kind.name == "ConfigMap":
        return {"data": data}
    return {"data": {**data, **samples.encoded({k: v for k, v in data.items() if v is not None})}}

"""Every version of every object, from a watch on etcd itself, which outlives the API server's restarts."""

import base64
import http.client
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlsplit

import orjson

from tests.faults.soak.judge import Version
from tests.support import marks
from tests.support.etcd import ask_etcd
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import wait_for
from unstale.model.kinds import WORKLOAD_KINDS, kind_of
from unstale.model.refs import Ref

_EVERY_KEY = {"key": "AA==", "range_end": "AA=="}


class OpenPlane(ControlPlane):
    """Stores its objects as JSON, so that they can be read straight from etcd."""

    def __init__(self):
        super().__init__(api_server_flags=["--storage-media-type=application/json"])

    @property
    def etcd_address(self):
        return urlsplit(self.etcd_url).netloc

    def new_revision(self):
        written = ask_etcd(self, "put", {"key": base64.b64encode(b"/soak").decode()})
        return int(written["header"]["revision"])

    def compact_etcd(self, revision):
        """Under the running API server, as its own compactor does."""
        ask_etcd(self, "compaction", {"revision": revision, "physical": True})


class History:
    """Runs for the length of a `with` block. Revisions are consecutive, so a missed one is noticed."""

    def __init__(self, plane):
        self.versions = defaultdict(list)
        # By reason and the name of the object, the revision of the latest Warning Event.
        self.warnings = defaultdict(int)
        # For the record's fields `since` and `ticket`: each workload with each value that it had.
        self.waits = defaultdict(set)
        # The workloads whose controller has yet to see their generation, with that generation.
        self.unobserved = {}
        self._plane = plane
        self._revision = 1
        self._refs = {}
        self._failure = None

    def __enter__(self):
        self._connection = http.client.HTTPConnection(self._plane.etcd_address)
        request = {"create_request": {**_EVERY_KEY, "start_revision": self._revision}}
        self._connection.request("POST", "/v3/watch", orjson.dumps(request))
        self._socket = self._connection.sock
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()

    def catch_up(self):
        """Returns a new revision, once everything up to it is recorded."""
        revision = self._plane.new_revision()
        wait_for(lambda: self._failure or self._revision >= revision, "the watch on etcd")
        if self._failure:
            raise RuntimeError("the history is incomplete, so nothing can be judged") from self._failure
        return revision

    def _follow(self):
        try:
            for line in self._connection.getresponse():
                result = orjson.loads(line)["result"]
                if result.get("canceled"):
                    raise EOFError(f"etcd cancelled the watch: {result}")
                for event in result.get("events", ()):
                    self._advance(event["kv"])
            raise EOFError("etcd ended the watch")
        except Exception as error:
            self._failure = error

    def _advance(self, entry):
        revision = int(entry["mod_revision"])
        if revision > self._revision + 1:
            raise LookupError(f"revision {self._revision + 1} was missed")
        value = base64.b64decode(entry.get("value", ""))
        if value.startswith(b"{"):
            self._record(entry["key"], revision, orjson.loads(value))
        elif ref := self._refs.pop(entry["key"], None):
            self.versions[ref].append(Version(revision, self.versions[ref][-1].uid, None))
        self._revision = revision

    def _record(self, key, revision, body):
        if body["kind"] == "Event" and body.get("type") == "Warning":
            self.warnings[body["reason"], body["involvedObject"]["name"]] = revision
        if kind := kind_of(body["apiVersion"], body["kind"]):
            metadata = body["metadata"]
            ref = self._refs[key] = Ref(kind, metadata.get("namespace", ""), metadata["name"])
            content, versions = body.get("data") or body.get("spec") or {}, self.versions[ref]
            recorded = marks.INPUTS in metadata.get("annotations", ())
            if kind in WORKLOAD_KINDS:
                self._note_workload(ref, metadata, body.get("status", {}))
            if not versions or (versions[-1].content, versions[-1].recorded) != (content, recorded):
                versions.append(Version(revision, metadata["uid"], content, recorded))

    def _note_workload(self, ref, metadata, status):
        record = orjson.loads(metadata.get("annotations", {}).get(marks.INPUTS, "{}"))
        if wait := next((name for name in ("ticket", "since") if name in record), None):
            self.waits[wait].add((ref, record[wait]))
        if int(status.get("observedGeneration", 0)) < metadata["generation"]:
            self.unobserved[ref] = metadata["generation"]
        else:
            self.unobserved.pop(ref, None)

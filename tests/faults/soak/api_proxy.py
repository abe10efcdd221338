"""Stands between the replicas and the API server: throttles, fails, stalls, hangs, and lets list pages expire."""

import base64
import re
import select
import threading
import time

import orjson
import urllib3
import yaml

from tests.faults.soak.proxy import Proxy, Reply, end_to_end

THROTTLED, FAILED, ANSWER_LOST = "429", "5xx", "write made, its answer lost"
STALLED, HUNG, PAGE_EXPIRED = "write stalled", "hang past the timeout", "list page expired"
FORBIDDEN, OVER_QUOTA, NOT_ADMITTED = "permission withdrawn", "quota refusal", "admission refusal"
MAX_HANGING = 2
# These refusals are the API server's own, and are only counted here.
_REFUSALS = {b"is forbidden: User": FORBIDDEN, b"exceeded quota": OVER_QUOTA, b"denied request": NOT_ADMITTED}


class ApiProxy(Proxy):
    def __init__(self, seed, fired, plane, history):
        super().__init__(seed, fired)
        self._plane = plane
        self._history = history
        self._compacting = threading.Lock()
        cluster = yaml.safe_load(plane.kubeconfig.read_bytes())["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._pool = urllib3.connection_from_url(
            plane.url, ca_cert_data=authority, maxsize=64, retries=False, timeout=60
        )

    def reroute(self, kubeconfig):
        """A copy of this kubeconfig that leads through here. Its token is added here, as none is sent without TLS."""
        config = yaml.safe_load(kubeconfig.read_bytes())
        self._login = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
        config["clusters"][0]["cluster"] = {"server": self.url}
        copy = kubeconfig.with_suffix(".proxied")
        copy.write_bytes(orjson.dumps(config))
        return copy

    def answer(self, request, body):
        if self.strikes(THROTTLED):
            return self._refuse(THROTTLED, 429, {"Retry-After": "1"})
        if self.strikes(FAILED):
            return self._refuse(FAILED, self.random.choice([500, 502, 503, 504]))
        writes = request.command != "GET" and "/events" not in request.path
        # Reads are far more common, and a write that lands late is the greater danger.
        if self.strikes(HUNG) and (writes or self.random.random() < 0.02):
            self._hang(request)
        if writes and self.strikes(STALLED):
            self.fired.add(STALLED)
            time.sleep(self.random.uniform(0.05, 0.8))
        reply = self._forward(request, self._paged(request.path), body)
        if writes and reply and reply.status < 300 and self.strikes(ANSWER_LOST):
            self.fired.add(ANSWER_LOST)
            return None
        return reply

    def _refuse(self, fault, code, headers=None):
        self.fired.add(fault)
        status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
        return Reply(code, orjson.dumps(status), {"Content-Type": "application/json", **(headers or {})})

    def _hang(self, request):
        """Until the client gives up. The request then still goes through, behind the client's back."""
        with self.counted(HUNG) as hanging:
            if hanging <= MAX_HANGING and select.select([request.connection], [], [], 60)[0]:
                self.fired.add(HUNG)

    def _paged(self, path):
        """Makes pages small, and compacts etcd between two, so that the API server itself answers 410."""
        if "continue=" in path and PAGE_EXPIRED in self.chances and self.random.random() < 0.5:
            with self._compacting:
                self._plane.compact_etcd(self._history.catch_up())
        elif self.strikes(PAGE_EXPIRED):
            return re.sub(r"\blimit=\d+", "limit=2", path)
        return path

    def _forward(self, request, path, body):
        headers = end_to_end(request.headers) | self._login
        try:
            answer = self._pool.urlopen(request.command, path, body or None, headers)
        except urllib3.exceptions.HTTPError:
            return None
        if answer.status == 410 and "continue=" in path:
            self.fired.add(PAGE_EXPIRED)
        if answer.status in (403, 422):
            for text, fault in _REFUSALS.items():
                # An API server that is starting also forbids for a moment.
                self.fired.add(fault, int(text in answer.data and fault in self.chances))
        return Reply(answer.status, answer.data, end_to_end(answer.headers))

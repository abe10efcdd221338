"""Stands between `unstale watch` and the replicas, as a broker that drops, doubles, delays and reorders."""

import itertools
import threading
import time

import urllib3

from tests.faults.soak.proxy import Proxy, Reply, end_to_end
from tests.support.posting import headers_for

DROPPED, DOUBLED, DELAYED, REORDERED = "event dropped", "event doubled", "event delayed", "event reordered"
ALL_LOST = "event lost, leaving only sweeps"
SWEEP = "dev.knative.sources.ping"
# An event that is held has been acknowledged, so without a bound nothing would slow the sender down.
MAX_HELD = 12
_ACCEPTED = Reply(202)


class EventProxy(Proxy):
    def __init__(self, seed, fired, replicas):
        super().__init__(seed, fired)
        self._replicas = replicas
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=120)
        self._numbers = itertools.count(1)
        self._newest_delivered = 0

    def sweep(self):
        """As a PingSource would. It is under way until a replica has acknowledged it."""
        self._in_background("sweep", lambda: self._insist(headers_for(SWEEP), b""))

    def answer(self, request, body):
        headers, number = end_to_end(request.headers), next(self._numbers)
        if request.headers["ce-type"] == SWEEP:
            return self._send(headers, body)
        for loss in (DROPPED, ALL_LOST):
            if self.strikes(loss):
                self.fired.add(loss)
                return _ACCEPTED
        if self.under_way["held"] < MAX_HELD:
            if self.strikes(DOUBLED):
                self._hold(DOUBLED, lambda: True, headers, body)
            elif self.strikes(DELAYED):
                self._hold(DELAYED, self._dawdle, headers, body)
                return _ACCEPTED
            elif self.strikes(REORDERED):
                self._hold(REORDERED, lambda: self._overtaken(number), headers, body)
                return _ACCEPTED
        reply = self._send(headers, body)
        if reply.status < 300:
            self._newest_delivered = max(self._newest_delivered, number)
        return reply

    def _hold(self, fault, wait, headers, body):
        """`wait` says whether the fault came about."""

        def deliver():
            self.fired.add(fault, int(wait()))
            self._insist(headers, body)

        self._in_background("held", deliver)

    def _dawdle(self):
        time.sleep(self.random.uniform(0.5, 3))
        return True

    def _overtaken(self, number):
        behind = number + self.random.randint(1, 10)
        while self._newest_delivered < behind and REORDERED in self.chances:
            time.sleep(0.05)
        return self._newest_delivered > number

    def _in_background(self, what, job):
        def run():
            try:
                job()
            except Exception as error:
                self.bugs.append(error)
            finally:
                self.under_way.add(what, -1)

        self.under_way.add(what)
        threading.Thread(target=run, daemon=True).start()

    def _insist(self, headers, body):
        while not self.closed and self._send(headers, body).status >= 300:
            time.sleep(0.5)

    def _send(self, headers, body):
        """To any replica that takes the connection, as a Service would."""
        for url in self.random.sample([each.url for each in self._replicas], len(self._replicas)):
            try:
                with self.counted(url):
                    answer = self._pool.request("POST", url, body=body, headers=headers)
                return Reply(answer.status, answer.data, end_to_end(answer.headers))
            except urllib3.exceptions.NewConnectionError:
                continue
            except urllib3.exceptions.HTTPError:
                break
        return Reply(502)

"""Posts events to a running server."""

import http.client
import json
import uuid
from urllib.parse import urlsplit

import urllib3


def headers_for(type):
    return {"ce-specversion": "1.0", "ce-id": str(uuid.uuid4()), "ce-source": "/test", "ce-type": type}


def body_for(ref):
    names = {"namespace": ref.namespace, "name": ref.name}
    return json.dumps({"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **names}).encode()


def post(url, type, ref=None, pool=urllib3):
    body = body_for(ref) if ref else b""
    return pool.request("POST", url, body=body, headers=headers_for(type), retries=False, timeout=90)


class HeldEvent:
    """An event that stays in flight, short of its body, until `finish` returns the status of its answer."""

    def __init__(self, url, ref):
        self._body = body_for(ref)
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=90)
        headers = {**headers_for("dev.unstale.changed"), "Content-Length": str(len(self._body))}
        self._connection.request("POST", "/", headers=headers)

    def finish(self):
        self._connection.send(self._body)
        status = self._connection.getresponse().status
        self._connection.close()
        return status

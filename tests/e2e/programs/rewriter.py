"""Writes the time of its start into the ConfigMap that it reads, and then idles."""

import json
import signal
import ssl
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
account = Path("/var/run/secrets/kubernetes.io/serviceaccount")
request = Request(
    f"https://kubernetes.default.svc/api/v1/namespaces/{(account / 'namespace').read_text()}/configmaps/settings",
    json.dumps({"data": {"STARTED": str(time.time())}}).encode(),
    {
        "Authorization": f"Bearer {(account / 'token').read_text()}",
        "Content-Type": "application/merge-patch+json",
    },
    method="PATCH",
)
urlopen(request, context=ssl.create_default_context(cafile=account / "ca.crt")).close()
signal.pause()

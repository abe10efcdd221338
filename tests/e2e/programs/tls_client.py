"""Calls the server five times a second, trusting the bundle that it found at its start, as a JVM does.

Each result goes to the Service `tally`, because a pod's own log ends with the pod.
"""

import signal
import socket
import ssl
import time
from urllib.parse import quote
from urllib.request import urlopen

context = ssl.create_default_context(cafile="/mnt/configmap-trust/ca-bundle.crt")
signals = []
signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))


def call():
    try:
        with context.wrap_socket(
            socket.create_connection(("server", 8443), 20), server_hostname="server"
        ) as tls:
            issuer = tls.getpeercert()["issuer"][0][0][1]
            return f"ok/{issuer}" if tls.recv(5) == b"hello" else "failed/no-answer"
    except OSError as error:
        return f"failed/{type(error).__name__}"


while not signals:
    urlopen(f"http://tally:8080/{quote(call())}", data=b"").close()
    time.sleep(0.2)

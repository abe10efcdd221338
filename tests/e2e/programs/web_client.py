"""Calls the Service `web` up to four times a second, and prints each result."""

import signal
import sys
import time
from urllib.request import urlopen

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
while True:
    try:
        with urlopen("http://web:8080/", timeout=10) as answer:
            print(answer.read().decode() or "failed")
    except OSError:
        print("failed")
    time.sleep(0.25)

"""Chromium, driven over WebDriver on loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest
import urllib3

from unstale.local.children import Child, clean_environment, reserved_port

TAB, ENTER, BACKSPACE = "\ue004", "\ue007", "\ue003"
_OFFLINE = ("quic", "background-networking", "component-update", "sync")


class Browser:
    def __init__(self, url):
        self._url = url

    def send(self, path, body=None):
        answer = urllib3.request("GET" if body is None else "POST", self._url + path, json=body, timeout=120)
        assert answer.status == 200, answer.data
        return answer.json()["value"]

    def run(self, script):
        return self.send("/execute/sync", {"script": script, "args": []})

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("/actions", {"actions": [{"type": "key", "id": "keys", "actions": actions}]})

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send(
            "/goog/cdp/execute", {"cmd": "Emulation.setEmulatedMedia", "params": {"features": features}}
        )


@contextmanager
def chromium(folder):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--window-size=1280,1000"]
    flags += [f"--user-data-dir={folder}/profile", *(f"--disable-{each}" for each in _OFFLINE)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    # It does not start as root otherwise.
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    options = {
        "goog:chromeOptions": {"binary": program, "args": flags},
        "goog:loggingPrefs": {"browser": "ALL"},
    }

    def is_up():
        try:
            return urllib3.request("GET", f"{url}/status", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    with reserved_port() as port:
        url = f"http://127.0.0.1:{port}"
        child = Child("chromedriver", [driver, f"--port={port}"], folder / "driver.log", clean_environment())
        try:
            child.wait_until(is_up, 60)
            session = Browser(url).send("/session", {"capabilities": {"alwaysMatch": options}})["sessionId"]
            try:
                yield Browser(f"{url}/session/{session}")
            finally:
                urllib3.request("DELETE", f"{url}/session/{session}", timeout=60)
        finally:
            child.kill()

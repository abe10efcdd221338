"""Chromium, driven over WebDriver on loopback."""

import base64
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

    def run(self, script, *arguments):
        return self.send("/execute/sync", {"script": script, "args": arguments})

    def open(self, path, width=1280):
        """Loads the file anew, in a window of this width."""
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        for url in ("about:blank", path.as_uri()):
            self.send("/url", {"url": url})

    def texts(self, selector):
        """What a reader sees of each element that is displayed, on one line."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(each => each.checkVisibility()).map(each => each.innerText)"""
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def click(self, text):
        """With the mouse, on the first link or button that shows this text."""
        script = """return [...document.querySelectorAll("a, button, summary")]
            .find(each => each.checkVisibility() && each.innerText === arguments[0])"""
        [element] = self.run(script, text).values()
        self.send(f"/element/{element}/click", {})

    def pdf(self, width, height):
        """The page as it is printed on paper of this size, in centimetres."""
        return base64.b64decode(self.send("/print", {"page": {"width": width, "height": height}}))

    def devtools(self, command, **parameters):
        return self.send("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("/actions", {"actions": [{"type": "key", "id": "keys", "actions": actions}]})

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.devtools("Emulation.setEmulatedMedia", features=features)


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

import subprocess
import sys

CHECK = """
import sys
from unstale.cluster.library import client, kube_config
assert not {"pydantic", "requests"} & set(sys.modules)
session = kube_config.OAuth2Session(client_id="x")
import requests_oauthlib
assert isinstance(session, requests_oauthlib.OAuth2Session) and session.client_id == "x"
assert isinstance(kube_config.ApiClient(), client.ApiClient)
from kubernetes.stream import portforward
"""


def test_what_is_left_out_of_the_import_is_there_when_it_is_called():
    done = subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

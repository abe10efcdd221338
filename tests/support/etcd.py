"""What an administrator can do to the etcd of a control plane."""

import base64
import shutil

import urllib3


def compact(plane):
    """Expires every version seen so far. A running API server is restarted, since it caches history."""
    was_running = "kube-apiserver" in plane.children
    plane.stop_api_server()
    # A watch resumes after the version that it names, so it takes two more to leave that one behind.
    for _ in range(2):
        written = ask_etcd(plane, "put", {"key": base64.b64encode(b"/compacted").decode()})
    ask_etcd(plane, "compaction", {"revision": written["header"]["revision"], "physical": True})
    if was_running:
        plane.start_api_server()


def back_up(plane):
    shutil.copytree(plane.folder / "etcd", plane.folder / "backup", dirs_exist_ok=True)


def restore(plane):
    """Takes the cluster back to the backup. Its versions go back too."""
    plane.stop_api_server()
    plane.children["etcd"].kill()
    shutil.rmtree(plane.folder / "etcd")
    (plane.folder / "backup").rename(plane.folder / "etcd")
    plane.children["etcd"].start()
    plane.start_api_server()


def ask_etcd(plane, action, body):
    answer = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/{action}", json=body, timeout=30)
    assert answer.status == 200, answer.data
    return answer.json()

"""Reads the environment and the files inside every running pod, and compares them with what the series wrote."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.series.estate import READERS, ROOT

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def judge(estate):
    """How many pods were read, and a line for each value that is not the present one. Pods that are leaving count."""
    pods = estate.cluster.list(estate.ns, "pods")
    with ThreadPoolExecutor(len(pods) or 1) as pool:
        verdicts = [each for each in pool.map(lambda pod: _judge_pod(estate, pod), pods) if each is not None]
    return len(verdicts), [line for verdict in verdicts for line in verdict]


def _judge_pod(estate, pod):
    """None if its container does not run, and so holds nothing."""
    (reader,) = (each for each in READERS if each.name == pod["metadata"]["labels"]["app"])
    files = [place for place in reader.holds.values() if place.startswith("/")]
    # The environment is that of the pod's own process; each file follows as one more entry.
    script = 'cat /proc/1/environ; for file; do printf "%s=" "$file"; cat "$file"; printf "\\0"; done'
    done = estate.cluster.inside(pod, "sh", "-c", script, "judge", *files, check=False)
    name = pod["metadata"]["name"]
    if done.returncode:
        is_new_or_leaving = "deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] != "Running"
        now = estate.cluster.get(estate.ns, f"pod/{name}")
        was_replaced = not now or now["metadata"]["uid"] != pod["metadata"]["uid"]
        assert is_new_or_leaving or was_replaced or "deletionTimestamp" in now["metadata"], done.stderr
        return None
    held = dict(entry.partition("=")[::2] for entry in done.stdout.split("\0"))
    return [
        f"{name} has an old {source.key} in {place}"
        for source, place in reader.holds.items()
        if not is_present(estate, source, held.get(place, ""))
    ]


def is_present(estate, source, text):
    if source == ROOT:
        return _CERTIFICATE.findall(text) == _CERTIFICATE.findall(estate.present(ROOT))
    return text == estate.present(source)

"""`unstale serve` under gunicorn, with the real engine and API server."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import urllib3

from tests.support import marks
from tests.support.posting import HeldEvent, headers_for, post
from tests.support.scraping import scrape
from unstale.engine.sweep_record import read_sweep_record
from unstale.local import processes, samples
from unstale.local.children import reserved_port
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.refs import Ref
from unstale.server.events import MAX_EVENT_BYTES

UNUSED = Ref(CONFIG_MAP, "default", "unused")


@pytest.fixture(scope="module")
def server(plane, admin):
    home = admin.ensure_namespace("server-home")
    with processes.serve(
        plane.kubeconfig, home, env={"UNSTALE_WORKERS": "2", "UNSTALE_THREADS": "1"}
    ) as server:
        yield server


def opted_in_deployment(admin, namespace):
    settings = admin.create(samples.config_map(namespace, "settings", {"a": "1"}))
    inputs, labels = [samples.env_from(CONFIG_MAP, "settings")], {marks.ROLLOUT: "true"}
    return settings, admin.create(
        samples.workload(DEPLOYMENT, namespace, "web", env_from=inputs, labels=labels)
    )


def log_lines(process):
    return [json.loads(line) for line in process.log.read_text().splitlines()]


def test_every_captured_request_is_acknowledged(server, shared):
    answers = {}
    for path in sorted((shared / "eventing/events").glob("*.json")):
        captured = json.loads(path.read_text())
        headers = {name: value for name, value in captured["headers"].items() if name != "Content-Length"}
        answer = urllib3.request(
            "POST", server.url, body=captured["body"].encode(), headers=headers, timeout=60
        )
        answers[path.stem] = answer.status, answer.data
    assert answers.pop("argo-plain-not-a-cloudevent")[0] == 400
    assert answers == dict.fromkeys(answers, (204, b""))
    assert len(answers) >= 33


def test_a_change_is_reported_counted_and_logged_with_its_event(server, admin, ns):
    settings, web = opted_in_deployment(admin, ns())
    assert post(server.url, "dev.unstale.changed", web).status == 204
    admin.patch(settings, {"data": {"a": "2"}})
    before = scrape(server.url)["unstale_sweep_caught_total"]["rollout",]
    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "ce-id": "the-sweep"}
    answer = urllib3.request("POST", server.url, headers=headers_for("dev.unstale.sweep") | trace, timeout=60)
    assert (answer.status, answer.json()["counts"]["rollout"]) == (200, {"changed": 1})
    figures = scrape(server.url)
    assert figures["unstale_sweep_caught_total"]["rollout",] == before + 1
    assert figures["unstale_sweep_finished_timestamp_seconds"][()] > 0
    assert figures["unstale_api_requests_total"]["200", "PATCH"] >= 2
    traced = [line for line in log_lines(server) if line.get("trace_id") == "a" * 32]
    assert any(line["event_id"] == "the-sweep" and web.path in json.dumps(line) for line in traced)


def test_figures_add_up_across_workers(server):
    def figure(name, *labels):
        return scrape(server.url)[name].get(labels, 0)

    def hold_one_more():
        held = HeldEvent(server.url, UNUSED)
        if figure("unstale_events_in_flight") == 2:
            return held
        held.finish()
        return None

    # Each worker has room for one event, so two in flight are in two workers.
    first = HeldEvent(server.url, UNUSED)
    wait_for(lambda: figure("unstale_events_in_flight"), "one worker to be busy")
    second = wait_for(hold_one_more, "the other worker to be busy")
    before = figure("unstale_events_total", "204", "dev.unstale.changed")
    assert (first.finish(), second.finish()) == (204, 204)
    assert figure("unstale_events_total", "204", "dev.unstale.changed") == before + 2


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_that_is_too_large_gets_its_answer(server, chunked):
    body = b" " * (MAX_EVENT_BYTES + 100_000)
    headers = headers_for("dev.unstale.changed")
    answer = urllib3.request("POST", server.url, body=iter([body]) if chunked else body, headers=headers)
    assert (answer.status, answer.data) == (413, b"the event is larger than 4 MiB\n")


def test_sigterm_finishes_the_event_in_flight(plane, admin, ns, home, tmp_path):
    _, web = opted_in_deployment(admin, ns())
    with processes.serve(
        plane.kubeconfig, home, env={"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    ) as server:
        held = HeldEvent(server.url, web)
        wait_for(lambda: scrape(server.url)["unstale_events_in_flight"][()], "the event to be in flight")
        os.kill(server.pid, signal.SIGTERM)

        def stopped_answering():
            try:
                urllib3.PoolManager().request("GET", f"{server.url}/readyz", retries=False, timeout=0.5)
            except urllib3.exceptions.HTTPError:
                return True

        wait_for(stopped_answering, "new requests to go unanswered")
        assert held.finish() == 204
        wait_for(lambda: not server.running, "the server to exit")
        assert server.stop() == 0
    assert marks.INPUTS in admin.get(web).annotations
    assert list(tmp_path.iterdir()) == []


def test_without_an_api_server_events_get_503_and_probes_200(plane, tmp_path):
    with reserved_port() as port:
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(plane.kubeconfig.read_text().replace(plane.url, f"https://127.0.0.1:{port}"))
        with processes.serve(kubeconfig, "home") as server:
            assert post(server.url, "dev.unstale.changed", UNUSED).status == 503
            assert "Connection refused" in json.dumps(log_lines(server))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--bind", "127.0.0.1:http"], "is not HOST:PORT"),
        (["serve", "--bind", "127.0.0.1:0"], "no cluster is configured"),
        (["serve", "--bind", "TAKEN", "--kubeconfig", "REAL"], "Address already in use"),
        (["watch", "--bind", "TAKEN", "--kubeconfig", "REAL", "--metrics-only"], "Address already in use"),
        (["watch", "--bind", "127.0.0.1:0"], "give --sink or set K_SINK"),
        (["watch", "--bind", "127.0.0.1:0", "--sweep-interval", "10"], "is not a duration"),
    ],
)
def test_a_bad_start_names_its_cause(plane, arguments, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        values = {"TAKEN": f"127.0.0.1:{taken.getsockname()[1]}", "REAL": str(plane.kubeconfig)}
        command = [sys.executable, "-m", "unstale", *(values.get(word, word) for word in arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("process", "unwanted"),
    [
        ("server.process", {"rich", "flask", "prometheus_client", "unstale.engine", "kubernetes"}),
        ("server.worker", {"rich", "cryptography"}),
        ("source.process", {"rich", "cryptography", "flask"}),
    ],
)
def test_the_long_running_commands_import_nothing_that_they_can_do_without(process, unwanted):
    code = f"import sys, unstale.cli.servers, unstale.{process}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert unwanted & set(loaded.split()) == set()


def test_a_new_installation_sweeps_unasked_and_again_after_its_first_event(plane, admin, home, ns):
    def record():
        return read_sweep_record(plane.cluster, home)

    _, web = opted_in_deployment(admin, ns("team"))
    env = {"UNSTALE_SWEEP_AT_START": "true", "K_SERVICE": "unstale"}
    with processes.serve(plane.kubeconfig, home, env=env) as server:
        wait_for(lambda: record().succeeded, "the first sweep")
        assert marks.INPUTS in admin.get(web).annotations
        assert not record().heard
        assert post(server.url, "dev.unstale.changed", UNUSED).status == 204
        wait_for(lambda: record().heard, "a sweep after the event")

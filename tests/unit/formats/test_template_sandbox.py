"""A template that loops, grows or crashes the engine costs only a refusal."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from unstale.formats.templates import sandbox as module
from unstale.formats.templates.jobs import MAX_INPUT_BYTES, Fault, Job, OverQuota, TemplateFailure
from unstale.local.waiting import wait_for
from unstale.model.errors import Unavailable

# Forty steps of fuel, and 2**40 comparisons inside one of the engine's own.
ENDLESS = (
    "{% set n = namespace(a=[1], b=[1]) %}"
    "{% for _ in range(40) %}{% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}"
)


def job(source, **inputs):
    return Job({"fine": "ok", "key": source}, "", inputs, "shop/app")


@pytest.fixture
def started(monkeypatch):
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    return processes


@pytest.fixture
def sandbox(started):
    sandbox = module.Sandbox()
    yield sandbox
    sandbox.close()
    assert all(process.poll() is not None for process in started)


def test_one_child_serves_many_jobs_and_errors(sandbox, started):
    for number in range(20):
        assert sandbox.render(job("{{ n }}", n=number)) == {"fine": b"ok", "key": b"%d" % number}
        with pytest.raises(TemplateFailure, match=r"data\.key, line 1, column 4: undefined value m"):
            sandbox.render(job("{{ m }}", n=number))
    assert len(started) == 1


@pytest.mark.parametrize(
    "source",
    [
        "{{ " + "1+" * 100_000 + "1 }}",
        "{{ ([big] * 400) | join }}",
        "{{ ('[' * 200000) | fromjson }}",
    ],
    ids=["long expression", "memory", "deep JSON"],
)
def test_a_crash_is_a_refusal_and_the_next_job_runs(sandbox, source):
    with pytest.raises(TemplateFailure) as caught:
        sandbox.render(job(source, big="x" * 1_000_000))
    assert (caught.value.fault, caught.value.field) == (Fault.OVER_LIMIT, "data.key")
    assert sandbox.render(job("next"))["key"] == b"next"


def test_a_child_keeps_nothing_of_its_jobs(sandbox, started):
    for number in range(400):
        large = Job({"key": "{{ big | length }}"}, "", {"big": "x" * (1_000_000 + number)}, "shop/app")
        assert sandbox.render(large, f"tenant-{number}") == {"key": b"%d" % (1_000_000 + number)}
    assert len(started) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_job_is_not_blamed_for_the_memory_that_others_left_behind(sandbox, started):
    sandbox.render(job("first"))
    taken = int(Path(f"/proc/{started[0].pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(started[0].pid, resource.RLIMIT_AS, (taken + 1_500_000,) * 2)
    growing = job("{{ lines | indent(199, true) | length }}", lines="x\n" * 10_000)
    assert sandbox.render(growing)["key"] == b"2010000"
    assert len(started) == 2


def test_an_endless_template_runs_once_and_holds_up_no_other_tenant(sandbox, started):
    with ThreadPoolExecutor(4) as threads:
        endless = [threads.submit(sandbox.render, job(ENDLESS), "mallory") for _ in range(4)]
        wait_for(lambda: started, "the endless job to start")
        assert sandbox.render(job("mine"), "alice")["key"] == b"mine"
        assert not any(each.done() for each in endless)
    assert {str(each.exception()) for each in endless} == {
        "data.key: it takes more than 3 seconds of processor time"
    }
    assert [process.poll() for process in started] == [-signal.SIGPROF, None]


def test_a_child_that_someone_else_ends_is_not_held_against_the_template(sandbox, started):
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(sandbox.render, job(ENDLESS))
        wait_for(lambda: started, "the job to start")
        os.kill(started[0].pid, signal.SIGKILL)
    assert isinstance(running.exception(), Unavailable)
    sandbox.render(job("a"))
    started[1].kill()
    started[1].wait()
    assert sandbox.render(job("b"))["key"] == b"b"


def test_a_tenant_over_its_quota_waits_and_others_do_not(sandbox, monkeypatch):
    monkeypatch.setattr(module, "QUOTA_SECONDS", module.SLOW_SECONDS)
    slow = job("{{ 'pw' | bcrypt }}")
    hashed = sandbox.render(slow, "mallory")
    with pytest.raises(OverQuota):
        sandbox.render(job("a"), "mallory")
    assert sandbox.render(slow, "mallory") == hashed
    assert sandbox.render(job("a"), "alice")


def test_a_slow_result_is_remembered(sandbox, started):
    first = sandbox.render(job("{{ 'pw' | bcrypt }}"))
    sandbox.close()
    assert (sandbox.render(job("{{ 'pw' | bcrypt }}")), len(started)) == (first, 1)


def test_large_inputs_are_refused_before_a_child_starts(sandbox, started):
    with pytest.raises(TemplateFailure, match="the inputs are larger than 8 MiB"):
        sandbox.render(job("a", big="x" * MAX_INPUT_BYTES))
    assert not started


@pytest.mark.parametrize(
    ("importer", "unused"),
    [
        ("unstale.formats.templates.sandbox", "minijinja"),
        ("unstale.handlers", "unstale.formats.templates.sandbox"),
    ],
)
def test_the_engine_is_loaded_only_where_and_when_it_is_needed(importer, unused):
    code = f"import sys, {importer}; sys.exit({unused!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

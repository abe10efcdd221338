import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from unstale.engine.concurrency import SingleFlight, WorkerPool
from unstale.engine.reads import Reads
from unstale.local.waiting import wait_for
from unstale.model.refs import namespace_ref


def test_requests_that_arrive_during_a_run_share_one_run_that_starts_after_it(monkeypatch):
    flight, release, runs, arrived = SingleFlight(), threading.Event(), [], []

    class CountingLock:
        inner = threading.Lock()

        def __enter__(self):
            self.inner.acquire()

        def __exit__(self, *error):
            arrived.append(1)
            self.inner.release()

    def work():
        runs.append(1)
        release.wait()
        return len(runs)

    monkeypatch.setattr(flight, "_lock", CountingLock())
    with ThreadPoolExecutor(6) as pool:
        first = pool.submit(flight.run, "key", work)
        wait_for(lambda: runs, "the first run")
        later = [pool.submit(flight.run, "key", work) for _ in range(5)]
        wait_for(lambda: len(arrived) == 6, "all to arrive")
        release.set()
    assert [each.result() for each in (first, *later)] == [1, 2, 2, 2, 2, 2]
    assert flight.run("key", work) == 3


def test_a_failed_run_does_not_block_the_next():
    flight = SingleFlight()
    with pytest.raises(ZeroDivisionError):
        flight.run("key", lambda: 1 / 0)
    assert flight.run("key", lambda: "fine") == "fine"


@pytest.mark.parametrize("count", [0, 1, 3])
def test_nested_work_keeps_its_order_and_its_bound(count):
    workers, threads = WorkerPool(count), set()

    def cell(row, column):
        threads.add(threading.get_ident())
        return row * column

    table = workers.each(lambda row: workers.each(lambda column: cell(row, column), range(20)), range(20))
    assert table == [[row * column for column in range(20)] for row in range(20)]
    assert len(threads) <= count + 1


def test_work_really_overlaps_and_a_workers_error_is_raised():
    together, caller = threading.Barrier(3, timeout=30), threading.get_ident()

    def work(_):
        together.wait()
        if threading.get_ident() != caller:
            raise KeyError

    with pytest.raises(KeyError):
        WorkerPool(3).each(work, range(3))


def test_a_read_that_is_forgotten_while_under_way_counts_as_moved():
    class Cluster:
        def get(self, ref, metadata_only):
            reads.forget(ref)

    reads = Reads(Cluster(), WorkerPool(0))
    assert reads.read(namespace_ref("team"), content=False).moved


def test_a_slow_stream_starts_at_once_but_does_not_hold_up_those_before_it():
    started, release = threading.Event(), threading.Event()

    def slow():
        started.set()
        yield release.wait(30)

    chained = WorkerPool(2).chain([iter("ab"), slow(), iter("c")])
    assert [next(chained), next(chained)] == ["a", "b"]
    assert started.wait(30)
    release.set()
    assert list(chained) == [True, "c"]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_nested_chains_keep_their_order(count):
    workers = WorkerPool(count)
    rows = (workers.chain([iter([(row, column)] * column) for column in range(4)]) for row in range(6))
    assert list(workers.chain(rows)) == [(row, column) for row in range(6) for column in (1, 2, 2, 3, 3, 3)]
    assert not list(workers.chain([]))


def test_shedding_leaves_a_read_that_is_under_way():
    asked, answer = threading.Event(), threading.Event()

    class Cluster:
        def get(self, ref, metadata_only):
            asked.set()
            assert answer.wait(30)

    reads = Reads(Cluster(), WorkerPool(0))
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(reads.read, namespace_ref("team"), content=False)
        assert asked.wait(30)
        reads.shed(())
        answer.set()
    assert not reading.result().moved


def test_a_chain_that_is_left_starts_no_further_stream():
    workers, release, started = WorkerPool(1), threading.Event(), []

    def stream(name):
        started.append(name)
        yield release.wait(30)

    chained = workers.chain([iter("a"), stream("running"), stream("queued")])
    assert next(chained) == "a"
    wait_for(lambda: started, "the worker to start")
    chained.close()
    release.set()
    workers._executor.shutdown()
    assert started == ["running"]

"""Renders templates in child processes, so that one that loops, grows or crashes harms only its author."""

import atexit
import hashlib
import marshal
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import Pipe
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache

from unstale.formats.templates import jobs
from unstale.formats.templates.jobs import CPU_SECONDS, QUOTA_SECONDS, Fault, Job, TemplateFailure
from unstale.model.errors import Unavailable

# Each may take MEMORY_BYTES, so this many fit beside the server in its 1 GiB.
MAX_CHILDREN = 3
# A child that is silent for this long has been starved of processor time, which is not the template's fault.
PATIENCE_SECONDS = 30.0
# Most templates take a fraction of this, and are not worth remembering.
SLOW_SECONDS = 0.02
REMEMBERED_BYTES = 4 * 1024 * 1024

_CRASH = f"it needs more than {jobs.MEMORY_BYTES >> 20} MiB of memory, or is nested too deeply"
_CAUSE_OF_DEATH = dict.fromkeys((-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGBUS), _CRASH)
_CAUSE_OF_DEATH[-signal.SIGPROF] = f"it takes more than {CPU_SECONDS:g} seconds of processor time"

_Answer = dict[str, bytes] | TemplateFailure


class Sandbox:
    """Starts children when they are first needed, and uses them again. Safe for threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(MAX_CHILDREN)
        self._idle: list[_Child] = []
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        # Failures and slow results, by the digest of their job.
        self._answers: LRUCache[bytes, _Answer] = LRUCache(REMEMBERED_BYTES, _size)
        # The seconds of each slow job of a tenant, since the first one in this period.
        self._spent: TTLCache[str, list[float]] = TTLCache(10_000, jobs.QUOTA_PERIOD_SECONDS)
        atexit.register(self.close)

    def render(self, job: Job, tenant: str = "") -> dict[str, bytes]:
        """The keys of the result. Raises TemplateFailure or OverQuota, or Unavailable if trying again may help.

        A tenant's jobs run one at a time, which leaves the other children to other tenants.
        """
        # Later versions of marshal give other bytes for the same values, depending on which objects are shared.
        request = marshal.dumps(tuple(job), 2)
        if len(request) > jobs.MAX_INPUT_BYTES:
            cause = f"the inputs are larger than {jobs.MAX_INPUT_BYTES >> 20} MiB"
            raise TemplateFailure(Fault.TOO_LARGE, cause)
        digest = hashlib.sha256(request).digest()
        with self._lock:
            turn = self._turns.setdefault(tenant, threading.Lock())
        with turn:
            with self._lock:
                answer, spent = self._answers.get(digest), sum(self._spent.get(tenant, ()))
            if answer is None and spent >= QUOTA_SECONDS and jobs.Quota.applies:
                took = f"{QUOTA_SECONDS:g} seconds of processor time within a minute"
                raise jobs.OverQuota(f"this namespace's templates took {took}; it goes on by itself")
            if answer is None:
                answer = self._ask(request, digest, tenant)
        if isinstance(answer, TemplateFailure):
            # A copy, since a raised exception keeps its frames, and with them the inputs.
            raise TemplateFailure(*answer.args)
        return dict(answer)

    def is_costly(self, tenant: str) -> bool:
        """Whether it has used a third of its quota, which leaves the rest for jobs that are worth a receipt."""
        with self._lock:
            return sum(self._spent.get(tenant, ())) > QUOTA_SECONDS / 3

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _ask(self, request: bytes, digest: bytes, tenant: str) -> _Answer:
        with self._slots:
            child = self._take_child()
            try:
                is_used = child.is_used
                answer, seconds = child.ask(request)
                if is_used and isinstance(answer, TemplateFailure) and answer.cause == _CRASH:
                    # Earlier jobs may have taken the memory, so only a new child can show that this one is to blame.
                    child.stop()
                    child = _new_child()
                    answer, seconds = child.ask(request)
            except BaseException:
                child.stop()
                raise
            with self._lock:
                self._idle.append(child)
                if slow := seconds > SLOW_SECONDS:
                    self._spent.setdefault(tenant, []).append(seconds)
                if (slow or isinstance(answer, TemplateFailure)) and _size(answer) <= REMEMBERED_BYTES:
                    self._answers[digest] = answer
        return answer

    def _take_child(self) -> "_Child":
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).alive:
                    return child
                child.stop()
        return _new_child()


def _new_child() -> "_Child":
    try:
        return _Child()
    except OSError as error:
        raise Unavailable(f"the template engine cannot start: {error.strerror}") from None


def _size(answer: _Answer) -> int:
    return 1024 + (sum(200 + len(value) for value in answer.values()) if isinstance(answer, dict) else 0)


class _Child:
    """A new interpreter, because forking a threaded server would copy its locks, sockets and credentials."""

    def __init__(self) -> None:
        self.is_used = False
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "unstale.formats.templates.evaluation"],
                stdin=theirs.fileno(),
                # What a crash prints may hold a value.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Hashes of text order sets, and must not differ from one child to the next.
                env=os.environ | {"PYTHONHASHSEED": "0"},
                # So that Ctrl-C reaches only the parent.
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def ask(self, request: bytes) -> tuple[_Answer, float]:
        """The answer, and the processor time to count for it."""
        field, self.is_used = "", True
        try:
            self._connection.send_bytes(request)
            while True:
                match self._receive():
                    case ("starting", started):
                        field = started
                    case ("done", data, seconds):
                        return data, seconds
                    case ("failed", fault, details, seconds):
                        return TemplateFailure(Fault(fault), *details), seconds
        except (EOFError, OSError):
            status = self._process.wait()
        # Anything else, such as the kernel's killer when the whole pod is short of memory, is not the template's doing.
        if not field or status not in _CAUSE_OF_DEATH:
            raise Unavailable(f"the template engine ended with status {status}")
        return TemplateFailure(Fault.OVER_LIMIT, _CAUSE_OF_DEATH[status], field), CPU_SECONDS

    def _receive(self) -> Any:
        if not self._connection.poll(PATIENCE_SECONDS):
            raise Unavailable(f"the template engine gave no answer in {PATIENCE_SECONDS:g} seconds")
        return marshal.loads(self._connection.recv_bytes())

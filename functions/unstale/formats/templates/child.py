"""The sandbox's child process: it limits itself, then answers jobs until its parent closes the connection."""

import marshal
import resource
import signal
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from unstale.formats.templates.evaluation import evaluate
from unstale.formats.templates.jobs import CPU_SECONDS, MEMORY_BYTES, Job, TemplateFailure


def serve(connection: Connection) -> None:
    def send(*message: object) -> None:
        connection.send_bytes(marshal.dumps(message))  # type: ignore[arg-type]

    while True:
        job = Job(*marshal.loads(connection.recv_bytes()))
        started = time.process_time()
        # Nothing handles this timer's signal, so it ends the process even inside native code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            data = evaluate(job, lambda field: send("starting", field))
            send("done", data, time.process_time() - started)
        except TemplateFailure as failure:
            details = failure.cause, failure.field, failure.place
            send("failed", failure.fault.value, details, time.process_time() - started)
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    # A core file would hold Secret values.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS, where only `unstale render` and `check` run, refuses this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        serve(Connection(sys.stdin.fileno()))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        # Out of memory, or a panic in minijinja. Aborting tells the parent that the template is to blame.
        signal.raise_signal(signal.SIGABRT)


if __name__ == "__main__":
    main()

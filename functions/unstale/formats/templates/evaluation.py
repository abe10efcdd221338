"""The sandbox's child process, which runs templates. No other process may give users' text to `evaluate`."""

import hashlib
import marshal
import re
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import minijinja
from minijinja import TemplateError

from unstale.formats.templates import jobs, undefined
from unstale.formats.templates.filters import REMOVED, own_filters
from unstale.formats.templates.jobs import FUEL, Fault, Job, TemplateFailure, bad_template
from unstale.formats.templates.values import BINARY_IN_TEXT, LOSSES, SWALLOWED, Values, as_bytes, as_text
from unstale.model.errors import BadValue
from unstale.model.refs import check_key

DATA_FROM = "dataFrom"
# The processor time that finding the place of an error may take.
LOCATING_SECONDS = 0.5

_PLACEHOLDER = re.compile("\0[0-9a-f]{64}\0")

# minijinja's own messages can quote a value, so only the kind of an error is used.
_CAUSES = {
    "OutOfFuel": f"it takes more than {FUEL:,} steps",
    "SyntaxError": "syntax error",
    "BadEscape": "syntax error in a string",
    "UndefinedError": "undefined value",
    "UnknownFilter": "unknown filter",
    "UnknownTest": "unknown test",
    "UnknownFunction": "unknown function",
    "UnknownMethod": "unknown method",
    "TooManyArguments": "too many arguments",
    "MissingArgument": "missing argument",
    "CannotUnpack": "the value cannot be unpacked",
    "TemplateNotFound": "templates cannot include or extend others",
}
_NAME = re.compile(r"[A-Za-z_.][\w.]{0,80}(?:\[(['\"])[-\w.]{1,80}\1\])?", re.ASCII)
_WORD = re.compile(r"\w{1,80}", re.ASCII)
_PATH = re.compile(r"(?<![\w.)\]])\.?[A-Za-z]\w{0,62}(?:\.[-\w.]{0,80}\w)?", re.ASCII)
_TAG_EDGE = re.compile(r"\{[{%]|[%}]\}")
_STRING = re.compile(r"""(['"]).*?\1""", re.DOTALL)
# What people who know Helm write.
_OUR_NAMES = {
    "b64enc": "b64encode",
    "b64dec": "b64decode",
    "quote": "tojson",
    "nindent": "indent",
    "sha256sum": "sha256",
    **{name: name.lower() for name in ("toJson", "fromJson", "toYaml", "fromYaml")},
}


def evaluate(job: Job, starting: Callable[[str], None] = lambda field: None) -> dict[str, bytes]:
    """The sorted keys, with no limit but fuel. `starting` is told of each template, in case it ends the process."""
    filters = own_filters(job.identity)
    data: dict[str, bytes] = {}
    for key, source in [("", job.data_from)] * bool(job.data_from) + sorted(job.data.items()):
        field = f"data.{key}" if key else DATA_FROM
        starting(field)
        data |= _Template(field, source, job.inputs, filters).render(key)
        if sum(len(name) + len(value) for name, value in data.items()) > jobs.MAX_OUTPUT_BYTES:
            raise TemplateFailure(Fault.TOO_LARGE, "the result is larger than 1 MiB", field)
    return dict(sorted(data.items()))


class _Template:
    def __init__(
        self, field: str, source: str, inputs: dict[str, Any], filters: dict[str, Callable[..., Any]]
    ) -> None:
        self._field = field
        self._source = source
        # The same, or what the probe has made of it.
        self._running = source
        self._inputs = inputs
        self._values = Values()
        # What was printed that is not text, by the placeholder that stands for it in the output.
        self._printed: dict[str, Any] = {}
        self._engine = minijinja.Environment(
            debug=False,
            undefined_behavior="strict",
            keep_trailing_newline=True,
            auto_escape_callback=lambda name: False,
            finalizer=self._print,
            filters={name: self._guarded(name, function) for name, function in filters.items()},
            globals={"null": self._values.null},
        )
        self._engine.remove_global("debug")
        for name in REMOVED:
            self._engine.remove_filter(name)

    def render(self, key: str) -> dict[str, bytes]:
        """The one key, or without a key the entries of the maps that are printed."""
        place = ""
        try:
            try:
                text = self._run(FUEL)
                self._probe()
            except TemplateFailure as failure:
                if (stop := self._stop_short()) is None:
                    raise
                place, is_undefined = _place_of(stop, self._running), "undefined value" in failure.cause
                hint = _hint_at(stop, self._running, self._inputs) if is_undefined else ""
                raise TemplateFailure(failure.fault, failure.cause + hint) from None
            return {key: self._value(text)} if key else self._entries(text)
        except TemplateFailure as failure:
            raise TemplateFailure(failure.fault, failure.cause, self._field, place) from None
        except TemplateError as error:
            if error.kind == "Unknown":
                raise  # A panic, as when memory runs out. The process cannot be trusted with another job.
            fault = Fault.OVER_LIMIT if error.kind == "OutOfFuel" else Fault.BAD_TEMPLATE
            cause = _cause_of(error, self._source, self._inputs)
            raise TemplateFailure(fault, cause, self._field, _place_of(error, self._source)) from None
        finally:
            # Its callbacks lead back here, and Python's collector cannot see a cycle through native code.
            del self._engine

    def _run(self, fuel: int) -> str:
        """Raises TemplateError if minijinja objects, and TemplateFailure if our own code does."""
        self._engine.fuel, self._values.misuse = fuel, None
        context = {name: self._values.wrap(value) for name, value in self._inputs.items()}
        try:
            return str(self._engine.render_str(self._running, self._field, **context))
        except (AttributeError, TypeError):
            raise bad_template("unknown method, or wrong arguments for it") from None
        except RecursionError:
            raise TemplateFailure(Fault.OVER_LIMIT, "a value is nested too deeply") from None
        finally:
            if self._values.misuse:
                raise self._values.misuse

    def _probe(self) -> None:
        """See `Values` and `undefined`. Whatever else goes wrong here is the stand-ins' doing, as in arithmetic."""
        if self._values.needs_probe or undefined.needs_guards(self._source):
            losses: tuple[str, ...] = LOSSES
        elif undefined.makes_text(self._source):
            # Its only null is a `none` that it has written itself, which prints as in Jinja.
            losses = (SWALLOWED,)
        else:
            return
        self._running = undefined.guarded(self._source)
        undefined.add_guards(self._engine)
        self._values.is_probe, printed = True, dict(self._printed)
        self._engine.add_test("null", lambda value: value is self._values.null)
        try:
            self._run(FUEL)
        except (TemplateError, TemplateFailure) as error:
            if str(error).endswith(losses):
                raise
        self._printed = printed

    def _stop_short(self) -> TemplateError | None:
        """minijinja gives no place for what Python raises, but it does where fuel runs out.

        So this looks for the most fuel with which the template stops short of the failure.
        """
        give_up = time.process_time() + LOCATING_SECONDS
        stop, short, enough = None, -1, FUEL
        while enough - short > 1:
            if time.process_time() > give_up:
                return None
            fuel = (short + enough) // 2
            try:
                self._run(fuel)
            except TemplateError as error:
                short, stop = fuel, error
            except TemplateFailure:
                enough = fuel
        return stop

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            try:
                result = function(*self._values.unwrap(arguments), **self._values.unwrap(named))
                return self._values.wrap(result)
            except TemplateFailure as failure:
                raise TemplateFailure(failure.fault, f"{name}: {failure.cause}") from None
            except BadValue as error:
                raise bad_template(f"{name}: {error}") from None
            except (TypeError, ValueError, OverflowError):
                raise bad_template(f"{name}: wrong arguments, or a value of the wrong type") from None

        return call

    def _print(self, value: Any) -> str:
        # `{{ a if b }}` with a false b arrives as None too.
        plain = None if value is None else self._values.unwrap(value)
        if isinstance(plain, dict) and self._field == DATA_FROM:
            plain = {as_text(key): as_bytes(item) for key, item in plain.items()}
        elif not isinstance(plain, bytes):
            return as_text(plain)
        placeholder = f"\0{hashlib.sha256(repr(plain).encode()).hexdigest()}\0"
        self._printed[placeholder] = plain
        return placeholder

    def _value(self, text: str) -> bytes:
        if self._printed and text.strip() not in self._printed:
            raise bad_template(BINARY_IN_TEXT)
        return as_bytes(self._printed[text.strip()] if self._printed else text)

    def _entries(self, text: str) -> dict[str, bytes]:
        maps: list[Any] = [self._printed.get(placeholder) for placeholder in _PLACEHOLDER.findall(text)]
        if _PLACEHOLDER.sub("", text).strip() or not all(isinstance(each, dict) for each in maps):
            raise bad_template("it may print only maps, as in {{ {'key': value} }}")
        with suppress(BadValue):
            return {check_key(key): value for each in maps for key, value in each.items()}
        raise bad_template("it gives a key with other characters than letters, digits, '-', '_' and '.'")


def _place_of(error: TemplateError, source: str) -> str:
    if not error.range:
        return f"line {error.line}" if error.line else ""
    lines = undefined.written_before(source, _span(error, source)[0]).split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def _cause_of(error: TemplateError, source: str, inputs: dict[str, Any]) -> str:
    """It quotes the template's own text, and never a value."""
    cause = _CAUSES.get(error.kind, "invalid operation")
    if not error.range or error.kind == "OutOfFuel":
        return cause
    start, end = _span(error, source)
    name = _WORD.match(source, start) if source[:start].rstrip().endswith("|") else None
    if name and error.kind == "UnknownFilter":
        return f"{cause} {name[0]}" + (f"; write {_OUR_NAMES[name[0]]}" if name[0] in _OUR_NAMES else "")
    hint = _hint_at(error, source, inputs)
    is_about_a_name = error.kind.startswith(("Undefined", "Unknown")) and _NAME.fullmatch(source[start:end])
    if is_about_a_name and not (name or hint):
        return f"{cause} {source[start:end]}"
    return (f"{name[0]}: " if name else "") + cause + hint


def _hint_at(error: TemplateError, source: str, inputs: dict[str, Any]) -> str:
    """What to write for a path in the error's tag that Jinja reads otherwise, such as `.a` or `a.b-c`."""
    start = _span(error, source)[0]
    tag = _TAG_EDGE.split(source[:start])[-1] + _TAG_EDGE.split(source[start:])[0]
    for written in _PATH.findall(_STRING.sub("()", tag)):
        name, _, rest = written.removeprefix(".").partition(".")
        is_one_key = isinstance(inputs.get(name), dict) and rest in inputs[name]
        keys = [rest] if is_one_key else filter(None, rest.split("."))
        steps = (f".{key}" if key.isidentifier() or key.isdigit() else f"['{key}']" for key in keys)
        path = name + "".join(steps)
        if path != written:
            return f"; for {written}, write {path}"
    return ""


def _span(error: TemplateError, source: str) -> tuple[int, int]:
    """In characters, where minijinja counts bytes."""
    start, end = (len(source.encode()[:each].decode(errors="ignore")) for each in error.range or (0, 0))
    return start, end


def _serve(connection: Connection) -> None:
    def send(*message: object) -> None:
        connection.send_bytes(marshal.dumps(message))  # type: ignore[arg-type]

    while True:
        job = Job(*marshal.loads(connection.recv_bytes()))
        started = time.process_time()
        # Nothing handles this timer's signal, so it ends the process even inside native code.
        signal.setitimer(signal.ITIMER_PROF, jobs.CPU_SECONDS)
        try:
            data = evaluate(job, lambda field: send("starting", field))
            send("done", data, time.process_time() - started)
        except TemplateFailure as failure:
            details = failure.cause, failure.field, failure.place
            send("failed", failure.fault.value, details, time.process_time() - started)
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    """The process limits itself, then answers jobs until its parent closes the connection."""
    # A core file would hold Secret values.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS, where only `unstale render` and `check` run, refuses this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (jobs.MEMORY_BYTES, jobs.MEMORY_BYTES))
    try:
        _serve(Connection(sys.stdin.fileno()))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        # Out of memory, or a panic in minijinja. Aborting tells the parent that the template is to blame.
        signal.raise_signal(signal.SIGABRT)


if __name__ == "__main__":
    main()

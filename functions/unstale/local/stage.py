"""What a scene plays on: a control plane, Unstale under its own accounts, and the means to tell and check claims."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec import Struct
from rich.console import Console
from rich.text import Text

from unstale.cluster.transport import HttpClient, TransportError
from unstale.formats.events import RECONCILE, SWEEP, encode_event, reference
from unstale.local import processes, samples
from unstale.local.accounts import Accounts, shipped_accounts
from unstale.local.admin import Admin
from unstale.local.children import clean_environment
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import own_crds
from unstale.local.kubelet import stand_in_kubelet
from unstale.local.waiting import LocalError, wait_for
from unstale.model.kinds import SECRET
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

Play = Callable[["Stage"], None]
PATIENCE_SECONDS = 30
# Every line makes sense without its colour.
_STYLES = {"given": "dim", "edit": "yellow", "stand-in": "magenta", "ok": "green", "FAILED": "bold red"}


class Incident(Struct, frozen=True):
    """Its scenes play in order, and each also plays alone."""

    number: int
    title: str
    prepare: Play
    # If so, its scenes install Unstale themselves.
    starts_before_installation: bool = False
    # The title and the steps of each, by name.
    scenes: dict[str, tuple[str, Play]] = {}

    def scene(self, name: str, title: str) -> Callable[[Play], None]:
        return lambda play: self.scenes.update({name: (title, play)})


class Stage(ExitStack):
    """Leaving its `with` block ends Unstale's processes."""

    def __init__(
        self,
        plane: ControlPlane,
        console: Console,
        accounts: Callable[[ControlPlane], Accounts] = shipped_accounts,
    ) -> None:
        super().__init__()
        self.plane = plane
        self.admin = Admin(plane.cluster)
        self.installed = False
        self._has_kubelet = False
        self._console = console
        self._accounts = accounts
        self._prepared: set[int] = set()
        self._edited_at = time.monotonic()

    def play(self, incident: Incident, scene: str) -> None:
        """Raises LocalError at the first claim that does not hold."""
        if not incident.starts_before_installation:
            self.install()
        if incident.number not in self._prepared:
            self.say(f"\nIncident {incident.number}: {incident.title}", "bold")
            incident.prepare(self)
            self._prepared.add(incident.number)
        title, play = incident.scenes[scene]
        self.say(f"  {scene}  {title}", "bold")
        play(self)

    def install(self) -> None:
        if self.installed:
            return
        self.edit("install Unstale: `unstale serve` and `unstale watch`, each under its own service account")
        self.admin.install_crds(own_crds())
        accounts, folder = self._accounts(self.plane), self.plane.folder
        serving = processes.serve(accounts.functions, DEFAULT_HOME, log=folder / "serve.log")
        self.server = self.enter_context(serving)
        watching = processes.watch(accounts.watch, DEFAULT_HOME, self.server.url, log=folder / "watch.log")
        self.watch = self.enter_context(watching)
        self.installed = True

    def start_kubelet(self) -> None:
        if not self._has_kubelet:
            self.enter_context(stand_in_kubelet(Admin(self.plane.cluster, "kubelet")))
            self._has_kubelet = True

    def logs(self) -> dict[str, str]:
        """What each of Unstale's processes has logged, by file name."""
        running = (self.server, self.watch) if self.installed else ()
        return {each.log.name: each.log.read_text(errors="replace") for each in running}

    def say(self, text: str | Text, style: str = "") -> None:
        # Unwrapped, so that a command can be copied.
        self._console.print(Text.assemble(text, style=style), soft_wrap=True)

    def step(self, tag: str, text: str, took: str = "") -> None:
        self.say(Text.assemble((f"    {tag:<9}", _STYLES[tag]), text, (took, "cyan")))
        if tag != "ok":
            self._edited_at = time.monotonic()

    def given(self, text: str) -> None:
        self.step("given", text)

    def edit(self, text: str) -> None:
        """Announces what the user does next, and starts the clock."""
        self.step("edit", text)

    def stand_in(self, text: str, operator: str) -> Admin:
        """Announces what the scene does next in the place of an OpenShift operator, and writes as that one."""
        self.step("stand-in", text)
        return Admin(self.plane.cluster, operator)

    def command(self, *words: str) -> None:
        """Runs `unstale` as the user, and shows its output. It has to exit with 0."""
        self.edit(line := shlex.join(["unstale", *words]))
        environment = clean_environment() | {"KUBECONFIG": str(self.plane.kubeconfig)}
        done = subprocess.run(
            [sys.executable, "-m", "unstale", *words], env=environment, capture_output=True, text=True
        )
        for each in filter(None, (done.stdout + done.stderr).splitlines()):
            self.say(f"{'':13}{each}", "dim")
        if done.returncode:
            raise LocalError(f"{line} exited with {done.returncode}")

    def expect(self, claim: str, condition: Callable[[], object]) -> None:
        """Only looks, so whatever makes the claim true came through the watch."""
        wait_for(condition, f"this: {claim}", PATIENCE_SECONDS)
        self.step("ok", claim, f"  ({(time.monotonic() - self._edited_at) * 1000:.0f} ms)")

    def check(self, claim: str, holds: object) -> None:
        if not holds:
            raise LocalError(f"it is not true that {claim}")
        self.step("ok", claim)

    @contextmanager
    def unwritten(self, claim: str, refs: Iterable[Ref]) -> Iterator[None]:
        """Checks that neither the block nor a full sweep after it changes these objects."""
        self.sweep()
        before = {ref: self.read(ref).version for ref in refs}
        yield
        self.sweep()
        self.check(claim, all(self.read(ref).version == version for ref, version in before.items()))

    def sweep(self) -> None:
        """A barrier: once it has answered, Unstale has written all that it wants to for the present state."""
        self.reconcile(None)

    def reconcile(self, ref: Ref | None) -> None:
        event = encode_event(RECONCILE if ref else SWEEP, "demo", reference(ref))

        def is_done() -> bool:
            try:
                answer = HttpClient(self.server.url).request("POST", "/", event.headers, event.body, 90)
            except TransportError as error:
                raise LocalError(f"unstale serve did not answer: {error}") from None
            if answer.status not in (200, 503):
                raise LocalError(f"unstale serve answered {answer.status}: {answer.body!r}")
            return answer.status == 200

        wait_for(is_done, "unstale serve to finish")

    def put(self, ref: Ref, data: samples.Data = None, by: Admin | None = None, **fields: Any) -> None:
        """Applies the object, by default as the user. Its namespace is created if that is missing."""
        if ref.namespace:
            self.admin.ensure_namespace(ref.namespace)
        if data:
            fields["data"] = samples.encoded(data) if ref.kind == SECRET else data
        (by or self.admin).apply(samples.build(ref.kind, ref.namespace, ref.name, **fields))

    def read(self, ref: Ref) -> KubeObject:
        if (found := self.admin.get(ref)) is None:
            raise LocalError(f"{ref} does not exist")
        return found

    def data(self, ref: Ref) -> dict[str, bytes]:
        """Empty if the ConfigMap or Secret is absent."""
        found = self.admin.get(ref)
        return dict(found.data) if found else {}

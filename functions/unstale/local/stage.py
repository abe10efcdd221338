"""What a scene plays on: a control plane, Unstale under its own accounts, and the means to check claims."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from unstale.cluster.transport import HttpClient, TransportError
from unstale.formats.events import RECONCILE, SWEEP, encode_event, reference
from unstale.local import processes
from unstale.local.accounts import Accounts, shipped_accounts
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import own_crds
from unstale.local.errors import LocalError
from unstale.local.narrator import Narrator
from unstale.local.waiting import wait_for
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

Result = TypeVar("Result")
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Scene:
    name: str
    title: str
    play: Callable[["Stage"], None]


@dataclass(frozen=True)
class Incident:
    """Its scenes play in order, and each also plays alone."""

    number: int
    title: str
    prepare: Callable[["Stage"], None]
    scenes: tuple[Scene, ...]
    # If so, its scenes install Unstale themselves.
    starts_before_installation: bool = False


class Stage(ExitStack):
    """Leaving its `with` block ends Unstale's processes."""

    def __init__(
        self,
        plane: ControlPlane,
        narrator: Narrator,
        accounts: Callable[[ControlPlane], Accounts] = shipped_accounts,
    ) -> None:
        super().__init__()
        self.plane = plane
        self.admin = Admin(plane.cluster)
        self.narrator = narrator
        self.installed = False
        self._accounts = accounts
        self._prepared: set[int] = set()
        self._edited_at = time.monotonic()

    def play(self, incident: Incident, scene: Scene) -> None:
        """Raises LocalError at the first claim that does not hold."""
        if not incident.starts_before_installation:
            self.install()
        if incident.number not in self._prepared:
            self.narrator.heading(f"Incident {incident.number}: {incident.title}")
            incident.prepare(self)
            self._prepared.add(incident.number)
        self.narrator.say(f"  {scene.name}  {scene.title}", "bold")
        scene.play(self)

    def install(self) -> None:
        if self.installed:
            return
        self.edit("install Unstale: `unstale serve` and `unstale watch`, each under its own service account")
        self.admin.install_crds(own_crds())
        accounts, folder = self._accounts(self.plane), self.plane.folder
        self.server = self.enter_context(
            processes.serve(accounts.functions, DEFAULT_HOME, log=folder / "serve.log")
        )
        self.watch = self.enter_context(
            processes.watch(accounts.watch, DEFAULT_HOME, self.server.url, log=folder / "watch.log")
        )
        self.installed = True

    def logs(self) -> dict[str, str]:
        """What each of Unstale's processes has logged, by file name."""
        running = (self.server, self.watch) if self.installed else ()
        return {each.log.name: each.log.read_text(errors="replace") for each in running}

    def given(self, text: str) -> None:
        self._act("given", text)

    def edit(self, text: str) -> None:
        """Announces what the user does next, and starts the clock."""
        self._act("edit", text)

    def stand_in(self, text: str) -> None:
        """Announces what the scene does next in the place of an OpenShift operator."""
        self._act("stand-in", text)

    def _act(self, tag: str, text: str) -> None:
        self.narrator.step(tag, text)
        self._edited_at = time.monotonic()

    def expect(self, claim: str, condition: Callable[[], Result | None]) -> Result:
        """Only looks, so whatever makes the claim true came through the watch."""
        result = wait_for(condition, f"this: {claim}", PATIENCE_SECONDS)
        self.narrator.step("ok", claim, time.monotonic() - self._edited_at)
        return result

    def check(self, claim: str, holds: object) -> None:
        if not holds:
            raise LocalError(f"it is not true that {claim}")
        self.narrator.step("ok", claim)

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
        self._send(SWEEP, {})

    def reconcile(self, ref: Ref) -> None:
        self._send(RECONCILE, reference(ref))

    def _send(self, event_type: str, data: Json) -> None:
        event = encode_event(event_type, "demo", data)
        client = HttpClient(self.server.url)
        try:
            for _ in range(6):
                answer = client.request("POST", "/", event.headers, event.body, 90)
                if answer.status != 503:
                    break
                time.sleep(answer.retry_after)
        except TransportError as error:
            raise LocalError(f"unstale serve did not answer: {error}") from None
        if answer.status != 200:
            raise LocalError(
                f"unstale serve answered {answer.status}: {answer.body.decode(errors='replace')}"
            )

    def read(self, ref: Ref) -> KubeObject:
        if (found := self.admin.get(ref)) is None:
            raise LocalError(f"{ref} does not exist")
        return found

    def data(self, ref: Ref) -> dict[str, bytes]:
        """Empty if the ConfigMap or Secret is absent."""
        found = self.admin.get(ref)
        return dict(found.data) if found else {}

"""An installation on a control plane without controllers, so that a test decides what is ready."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from tests.support.install import RBAC_KINDS
from unstale.cli.diagnosis import installation as parts
from unstale.cli.main import main
from unstale.engine.ledger import KEY, VERSION
from unstale.handlers.trust.trust_manager import BUNDLE
from unstale.local import samples
from unstale.local.accounts import apply_rights
from unstale.local.admin import Admin
from unstale.local.crds import crd, own_crds, small_crds
from unstale.local.waiting import wait_for
from unstale.model.marks import DEFAULT_HOME

KNATIVE_KINDS = (
    parts.BROKER,
    parts.TRIGGER,
    parts.CONTAINER_SOURCE,
    parts.API_SERVER_SOURCE,
    parts.PING_SOURCE,
)
ARGO_KINDS = (parts.EVENT_BUS, parts.EVENT_SOURCE, parts.SENSOR)


def ago(**delta):
    return (datetime.now(UTC) - timedelta(**delta)).isoformat()


class Bench:
    """Whatever a test does through it is undone by `undo.close()`."""

    def __init__(self, plane):
        self.plane = plane
        self.admin = Admin(plane.cluster)
        self.undo = ExitStack()
        self._keeps_sweeping = True
        self.admin.install_crds(
            [*small_crds(), *own_crds(), *map(crd, (*KNATIVE_KINDS, *ARGO_KINDS, BUNDLE))]
        )
        self.admin.ensure_namespace(DEFAULT_HOME)

    def install(self, objects):
        """Applies the objects and reports them ready, as their controllers would."""
        self.undo.callback(lambda: [self.admin.delete(self.admin.ref(each)) for each in objects])
        self._apply(objects)

    def remove(self, objects):
        self.undo.callback(self._apply, objects)
        for each in objects:
            self.admin.delete(self.admin.ref(each))

    def _apply(self, objects):
        apply_rights(self.admin, [each for each in objects if each["kind"] in RBAC_KINDS])
        for each in (each for each in objects if each["kind"] not in RBAC_KINDS):
            ref = self.admin.apply(each)
            if ref.kind.name == "Deployment":
                self.admin.set_status(ref, {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1})
            elif ref.kind in ARGO_KINDS:
                self.admin.set_status(ref, {"conditions": [{"type": "Deployed", "status": "True"}]})
            elif ref.kind.group.endswith("knative.dev"):
                self.admin.set_status(ref, {"conditions": [{"type": "Ready", "status": "True"}]})
            elif "status" in each:
                self.admin.set_status(ref, each["status"])

    def edit(self, original, *, patch=None, status=None):
        ref = self.admin.ref(original)
        self.undo.callback(self._apply, [original])
        self.undo.callback(self.admin.delete, ref)
        if patch:
            self.admin.patch(ref, patch)
        if status:
            self.admin.set_status(ref, status)

    def record(self, **entries):
        """What the ledger says of sweeps. Until a test sets it, one has just come through the source."""
        self._keeps_sweeping = False
        self.undo.callback(setattr, self, "_keeps_sweeping", True)
        self._store(entries)

    def _store(self, entries):
        text = json.dumps({"version": VERSION, "entries": entries})
        self.admin.apply(samples.config_map(DEFAULT_HOME, "unstale-ledger-sweep", {KEY: text}))

    def run(self, *arguments, kubeconfig=None):
        if self._keeps_sweeping:
            self._store({"succeeded": ago(), "heard": ago()})
        command = ["doctor", "--kubeconfig", str(kubeconfig or self.plane.kubeconfig), "--wait=0", *arguments]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    def diagnose(self, *arguments, **options):
        """The exit code, and a line for each finding, in the form `verdict check: message -> remedy`."""
        result = self.run("-o", "json", *arguments, **options)
        findings = json.loads(result.stdout)["findings"]
        assert all(each["remedy"] for each in findings if each["verdict"] != "ok")
        lines = [
            "{verdict} {check}: {message} -> {remedy}".format(**each).removesuffix(" -> ")
            for each in findings
        ]
        return result.exit_code, lines

    def complaints(self, *arguments, **options):
        code, lines = self.diagnose(*arguments, **options)
        return code, [line for line in lines if not line.startswith("ok ")]

    def complaints_once(self, count):
        """For a right that was just taken away, which the authorizer notices a moment later."""
        return wait_for(
            lambda: len((found := self.complaints())[1]) == count and found, f"{count} complaints", 10
        )

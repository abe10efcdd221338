"""Incident 5: a ConfigMap waits for an injector that is not there yet."""

from unstale.formats.pem import parse_certificates, public_roots
from unstale.handlers.trust.keys import INJECT_TRUSTED_CA
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.scenes.openshift import CA_KEY
from unstale.local.stage import Incident, Stage
from unstale.model.kinds import CONFIG_MAP, PROXY
from unstale.model.refs import Ref

TARGET = Ref(CONFIG_MAP, "openshift-marketplace", "marketplace-trusted-ca")
LATER = Ref(CONFIG_MAP, TARGET.namespace, "later-trusted-ca")
LABELS = {INJECT_TRUSTED_CA: "true"}
MANAGED = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")


def prepare(stage: Stage) -> None:
    stage.given(f"{TARGET} is empty and labelled {INJECT_TRUSTED_CA}")
    stage.put(TARGET, labels=LABELS)


_TITLE = "an upgrade waits for a bundle that never comes"
INCIDENT = Incident(5, _TITLE, prepare, starts_before_installation=True)


@INCIDENT.scene("5a", "The ConfigMap is older than everything else")
def nothing_exists_yet(stage: Stage) -> None:
    sources = stage.admin.get(MANAGED) or stage.admin.list(PROXY)
    stage.check("there is no Proxy, managed bundle, injector or Unstale", not sources and not stage.installed)
    stage.install()
    claim = f"{CA_KEY} holds the public roots, so the pod can start"
    stage.expect(claim, lambda: _has_public_roots(stage, TARGET))
    stage.edit("create another ConfigMap with that label")
    stage.put(LATER, labels=LABELS)
    stage.expect("it is filled too", lambda: _has_public_roots(stage, LATER))


@INCIDENT.scene("5b", "The real injector arrives")
def injector_arrives(stage: Stage) -> None:
    stage.install()
    with stage.watch.frozen():
        bundle = _publish(stage, "the network operator arrives, publishes its bundle and injects it first")
        _inject(stage)
    with stage.unwritten("there is no fight: neither writes again in three more rounds", [TARGET]):
        for _ in range(3):
            stage.reconcile(TARGET)
            _inject(stage)
    stage.check("the operator's bundle stays", stage.data(TARGET) == {CA_KEY: bundle})
    renewed = _publish(stage, "the operator publishes a new bundle, and is slow to inject it")
    stage.expect("Unstale copies it byte for byte", lambda: stage.data(TARGET) == {CA_KEY: renewed})


def _has_public_roots(stage: Stage, ref: Ref) -> bool:
    bundle = stage.data(ref).get(CA_KEY)
    return bundle is not None and set(parse_certificates(bundle)) == set(public_roots())


def _publish(stage: Stage, announcement: str) -> bytes:
    # With a comment and a blank line, which a bundle that was parsed and written again would lose.
    bundle = b"# Corporate root\n" + make_ca("Corporate root") + b"\n" + make_ca("System root")
    stage.put(MANAGED, {CA_KEY: bundle.decode()}, by=stage.stand_in(announcement, "network-operator"))
    return bundle


def _inject(stage: Stage) -> None:
    """Stand-in for the injector, which overwrites whatever differs from its source."""
    bundle = stage.data(MANAGED)[CA_KEY]
    if stage.data(TARGET).get(CA_KEY) != bundle:
        injector = Admin(stage.plane.cluster, "cluster-network-operator/configmap_ca")
        stage.put(TARGET, {CA_KEY: bundle.decode()}, by=injector)

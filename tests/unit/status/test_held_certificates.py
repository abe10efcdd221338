"""A certificate is found in each form in which a target can hold one."""

import pytest
import trustme

from tests.support.objects import stored
from unstale.formats.ignition import File, ignition_config, machine_config, render_manifest
from unstale.formats.keystores import jks_store, pkcs12_store
from unstale.formats.kubeconfig import Kubeconfig, render_kubeconfig
from unstale.formats.pem import parse_certificates
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map, secret
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.status.certificates import certificates_in

PEM = make_ca("One") + make_ca("Other")
HELD = frozenset(parse_certificates(PEM))
NODES = machine_config("99-trust", "worker", ignition_config("3.2.0", [File("/etc/ca.crt", PEM, 0o644)]))
DAMAGED = b"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
VALUES = {
    "PEM": PEM,
    "CRLF": PEM.replace(b"\n", b"\r\n"),
    "beside a key": trustme.CA().private_key_pem.bytes() + PEM,
    "beside damage": DAMAGED + DAMAGED.replace(b"MIIB", b"M") + PEM,
    "PKCS#12": pkcs12_store(HELD, "secret"),
    "JKS": jks_store(HELD, "secret"),
    "kubeconfig": render_kubeconfig(Kubeconfig("c", "https://c.example.com", PEM, "u", "t", "n")),
    "manifest": render_manifest(NODES),
}


@pytest.mark.parametrize("form", VALUES)
def test_in_a_value(form):
    data = {"held": VALUES[form], "empty": "", "other": b"\x30\x82\xff"}
    for builder in (config_map, secret):
        assert certificates_in(stored(builder("team", "target", data))) == HELD


def test_in_objects_without_data():
    for body in (NODES, build(CLUSTER_TRUST_BUNDLE, "", "corp", spec={"trustBundle": PEM.decode()})):
        assert certificates_in(stored(body)) == HELD

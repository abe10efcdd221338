import base64
import ssl
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given

from tests.unit.formats.support import damaged, outcome, quick, refusal, run
from unstale.formats import der, pem
from unstale.formats.der import BOOLEAN, EXPLICIT, INTEGER, OCTET_STRING, OID, SEQUENCE, SET, encode
from unstale.formats.keystores import jks_store, pkcs12_store
from unstale.formats.pem import CaFile, parse_certificates, public_roots, read_ca_file, render_bundle

pytestmark = pytest.mark.filterwarnings("error")

TWO_ROOTS = Path(__file__).with_name("two-roots.pem")
ROOTS = parse_certificates(TWO_ROOTS.read_bytes())
KEYTOOL_CA = Path(__file__).parents[4] / "shared/certificates/keytool-11-ec.pem"
PKCS7 = bytes.fromhex("2a864886f70d0107")


def block(label, content):
    return b"-----BEGIN %s-----\n%s-----END %s-----\n" % (label, base64.encodebytes(content), label)


def left_open(tag, *parts):
    return bytes([tag, 0x80]) + b"".join(parts) + b"\0\0"


def pkcs7(*certificates, wrap=encode):
    content = wrap(SEQUENCE, encode(OID, PKCS7 + b"\1"))
    signed = wrap(
        SEQUENCE, encode(INTEGER, b"\1"), encode(SET), content, wrap(EXPLICIT, *certificates), encode(SET)
    )
    return wrap(SEQUENCE, encode(OID, PKCS7 + b"\2"), wrap(EXPLICIT, signed))


BOTH = [root.der for root in ROOTS]
FORMS = {
    "pem": TWO_ROOTS.read_bytes(),
    "der": b"".join(BOTH),
    "der and a line end": b"".join(BOTH) + b"\r\n",
    "pkcs7": pkcs7(*BOTH),
    "pkcs7 with open lengths": pkcs7(*BOTH, wrap=left_open),
    "pkcs7 in pem": block(b"PKCS7", pkcs7(*BOTH)),
    "pkcs7 as a windows ca serves it": block(b"CERTIFICATE", pkcs7(*BOTH)).replace(b"\n", b"\r\n"),
    "pkcs7 in utf-16": block(b"PKCS #7 SIGNED DATA", pkcs7(*BOTH)).decode().encode("utf-16"),
    "base64 without markers": base64.encodebytes(pkcs7(*BOTH)).decode().encode("utf-8-sig"),
    "mixed": block(b"TRUSTED CERTIFICATE", BOTH[0]) + b"# chain\n" + block(b"CMS", pkcs7(BOTH[1])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_certificates(form):
    assert read_ca_file(FORMS[form]) == CaFile(ROOTS)


@pytest.mark.parametrize("encoding", ["PEM", "DER"])
def test_a_chain_as_openssl_packs_it(encoding, tmp_path):
    run(
        "openssl",
        "crl2pkcs7",
        "-nocrl",
        "-certfile",
        TWO_ROOTS,
        "-outform",
        encoding,
        "-out",
        tmp_path / "p7b",
    )
    assert read_ca_file((tmp_path / "p7b").read_bytes()).trusted == ROOTS


def test_openssl_reads_the_open_lengths_that_these_tests_write():
    printed = run(
        "openssl", "pkcs7", "-inform", "der", "-print_certs", input=FORMS["pkcs7 with open lengths"]
    )
    assert parse_certificates(printed.encode()) == ROOTS


@pytest.mark.parametrize(
    ("settings", "trusted"),
    [
        ("-setalias corp", True),
        ("-addtrust serverAuth -addreject emailProtection", True),
        ("-addtrust anyExtendedKeyUsage", True),
        ("-addreject clientAuth", True),
        ("-addreject serverAuth", False),
        ("-addtrust serverAuth -addreject anyExtendedKeyUsage", False),
        ("-addtrust emailProtection", False),
    ],
)
def test_a_certificate_that_is_ruled_out_for_servers_does_not_become_trusted(settings, trusted):
    marked = run("openssl", "x509", "-trustout", *settings.split(), input=render_bundle(ROOTS[:1])).encode()
    assert read_ca_file(marked) == (CaFile(ROOTS[:1]) if trusted else CaFile((), ROOTS[:1]))
    assert set(read_ca_file(FORMS["pem"] + marked).trusted) == set(ROOTS if trusted else ROOTS[1:])


def test_an_empty_list_of_trusted_uses_trusts_nothing():
    assert not read_ca_file(
        block(b"TRUSTED CERTIFICATE", BOTH[0] + encode(SEQUENCE, encode(SEQUENCE)))
    ).trusted


KEY = ec.generate_private_key(ec.SECP256R1()).private_bytes(
    serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
REJECTION = encode(SEQUENCE, encode(EXPLICIT, encode(OID, bytes.fromhex("2b06010505070301"))))
BAD = {
    "empty": (b"", "no certificate"),
    "jks": (jks_store(ROOTS), "no certificate"),
    "der key": (KEY, "private key"),
    "der key after a certificate": (BOTH[0] + KEY, "private key"),
    "key between certificate markers": (
        FORMS["pem"] + block(b"CERTIFICATE", KEY),
        "block 3 holds a private key",
    ),
    "pem key after der": (BOTH[0] + block(b"PRIVATE KEY", KEY), "private key"),
    "pkcs12": (pkcs12_store(ROOTS), "PKCS#12"),
    "pem after der": (BOTH[0] + FORMS["pem"], "damaged"),
    "der cut short": (BOTH[0][:-1], "damaged"),
    "open lengths cut short": (FORMS["pkcs7 with open lengths"][:-2], "damaged"),
    "empty pkcs7": (block(b"PKCS7", pkcs7()), "without a certificate"),
    "encrypted pkcs7": (FORMS["pkcs7"].replace(PKCS7 + b"\2", PKCS7 + b"\3"), "not the kind"),
    "settings under the plain label": (block(b"CERTIFICATE", BOTH[0] + REJECTION), "damaged"),
    "unknown settings": (block(b"TRUSTED CERTIFICATE", BOTH[0] + encode(SEQUENCE, encode(SET))), "damaged"),
    "encoded twice": (base64.b64encode(FORMS["pem"]), "once too often"),
    "nested without end": (b"\x30\x80" * 100_000, "damaged"),
}


@pytest.mark.parametrize("what", BAD)
def test_a_bad_file_names_the_cause(what):
    raw, cause = BAD[what]
    assert cause in refusal(read_ca_file, raw)


def test_certificates_inside_pkcs7_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(pem, "MAX_CERTIFICATES", 3)
    assert "more than 3" in refusal(read_ca_file, pkcs7(*BOTH, *BOTH))


def rebuilt(changes):
    """The first root with fields of its signed part replaced. Its signature no longer matters to a reader."""
    signed, algorithm, signature = der.elements(der.unwrap(ROOTS[0].der, SEQUENCE))
    fields = dict(enumerate(encode(*field) for field in der.elements(signed.content))) | changes
    return encode(
        SEQUENCE, encode(SEQUENCE, *fields.values()), changes.get(2, encode(*algorithm)), encode(*signature)
    )


def constraints(*parts, flag=b""):
    extension = encode(
        SEQUENCE, encode(OID, b"\x55\x1d\x13"), flag, encode(OCTET_STRING, encode(SEQUENCE, *parts))
    )
    return encode(0xA3, encode(SEQUENCE, extension))


def validity(*times):
    return encode(SEQUENCE, *(encode(0x17, time) for time in times))


TRUE, FALSE = encode(BOOLEAN, b"\xff"), encode(BOOLEAN, b"\0")
UNUSUAL = {
    "ecdsa with null parameters": {
        2: encode(SEQUENCE, encode(OID, bytes.fromhex("2a8648ce3d040302")), b"\5\0")
    },
    "critical FALSE": {7: constraints(TRUE, flag=FALSE)},
    "version 1 spelled out": {0: encode(EXPLICIT, encode(INTEGER, b"\0")), 7: b""},
    "no seconds": {4: validity(b"9901020304Z", b"4901020304Z")},
    "a time zone": {4: validity(b"990102030405+0100", b"490102030405-0100")},
}


@pytest.mark.parametrize("what", UNUSUAL)
def test_a_certificate_that_openssl_loads_is_kept_byte_for_byte(what):
    unusual = rebuilt(UNUSUAL[what])
    ssl.create_default_context(cadata=unusual)
    for raw in (
        unusual,
        block(b"CERTIFICATE", unusual),
        pkcs7(unusual),
        block(b"TRUSTED CERTIFICATE", unusual),
    ):
        (certificate,) = read_ca_file(raw).trusted
        assert (certificate.der, certificate.is_ca) == (unusual, True)


def test_times_without_seconds_or_with_a_zone():
    (certificate,) = read_ca_file(rebuilt({4: validity(b"5001020304Z", b"490102030405-0100")})).trusted
    assert certificate.not_before == datetime(1950, 1, 2, 3, 4, tzinfo=UTC)
    assert certificate.not_after == datetime(2049, 1, 2, 4, 4, 5, tzinfo=UTC)


@pytest.mark.skipif(not KEYTOOL_CA.exists(), reason="../shared is absent")
def test_a_ca_from_the_keytool_of_jdk_11():
    (certificate,) = read_ca_file(KEYTOOL_CA.read_bytes()).trusted
    assert certificate.der == ssl.PEM_cert_to_DER_cert(KEYTOOL_CA.read_text())


@pytest.mark.parametrize(
    "changes",
    [{7: b""}, {7: constraints()}, {7: constraints(FALSE)}, {0: b"", 3: encode(SEQUENCE), 7: b""}],
    ids=["no constraints", "empty constraints", "cA FALSE", "version 1 from another issuer"],
)
def test_what_is_no_ca(changes):
    assert not read_ca_file(rebuilt(changes)).trusted[0].is_ca


def test_every_public_root_is_a_ca():
    assert all(root.is_ca for root in public_roots())


@quick
@given(damaged(FORMS["pkcs7"]) | damaged(FORMS["pkcs7 with open lengths"]) | damaged(FORMS["der"]))
def test_damage_is_refused_or_loses_no_certificate(raw):
    found = outcome(read_ca_file, raw)
    assert found is None or len(found.trusted) == 2

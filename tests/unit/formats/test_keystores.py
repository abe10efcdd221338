import hashlib
import re
from pathlib import Path

import pytest
from hypothesis import given

from tests.unit.formats.support import MARKER, damaged, quick, refusal, run
from unstale.formats.keystores import check_password, jks_store, pkcs12_store, read_store, store_content
from unstale.formats.pem import parse_certificates, public_roots

ROOTS = parse_certificates(Path(__file__).with_name("two-roots.pem").read_bytes())
FINGERPRINTS = {root.fingerprint for root in ROOTS}
NO_PASSWORD = ["-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE", "-J-Dkeystore.pkcs12.macAlgorithm=NONE"]
both_formats = pytest.mark.parametrize("store", [pkcs12_store, jks_store])


def keytool(path, *arguments, password="changeit"):
    fast_english = ["-J-XX:TieredStopAtLevel=1", "-J-Duser.language=en"]
    return run("keytool", *fast_english, *arguments, "-keystore", path, "-storepass", password)


def signed_jks(body):
    return body + hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + body).digest()


@pytest.mark.parametrize(
    ("store", "digest"),
    [(pkcs12_store, "c11e4b612ef4b398f193dca09b4eb762"), (jks_store, "e2944e2d70afadb61ac41a90aa0101eb")],
)
def test_the_bytes_never_change_since_that_would_restart_pods(store, digest):
    assert hashlib.sha256(store(ROOTS)).hexdigest()[:32] == digest
    assert store((*reversed(ROOTS), *ROOTS)) == store(ROOTS)


@both_formats
@pytest.mark.parametrize("empty", [False, True])
def test_keytool_loads_trusted_entries(store, empty, tmp_path):
    certificates = () if empty else ROOTS + public_roots()
    expected = {certificate.fingerprint for certificate in certificates}
    (tmp_path / "store").write_bytes(store(certificates))
    listing = keytool(tmp_path / "store", "-list")
    assert f"contains {len(expected)} entries" in listing
    trusted = re.findall(r"trustedCertEntry, *\n.*\(SHA-256\): (\S+)", listing)
    assert {fingerprint.replace(":", "").lower() for fingerprint in trusted} == expected


@both_formats
def test_we_read_our_own(store):
    assert read_store(store(ROOTS)) == set(ROOTS)
    assert read_store(store(())) == frozenset()


@pytest.mark.parametrize(
    ("store", "digest"),
    [(pkcs12_store, "8740b03409630637ce8a904d95c89e3f"), (jks_store, "76da8b47eca0f813186e458a2f3b40cb")],
)
def test_a_store_with_a_password_is_constant_too_and_java_checks_the_password(store, digest, tmp_path):
    raw = store(ROOTS, "corp $ecret")
    assert hashlib.sha256(raw).hexdigest()[:32] == digest
    assert [read_store(raw, each) for each in ("corp $ecret", "other", None)] == [set(ROOTS), None, None]
    assert read_store(store(ROOTS), "corp $ecret") is None
    assert store_content(raw) == set(ROOTS)
    (tmp_path / "store").write_bytes(raw)
    assert keytool(tmp_path / "store", "-list", password="corp $ecret").count("trustedCertEntry") == 2
    with pytest.raises(AssertionError, match=r"password was incorrect|Integrity check failed"):
        keytool(tmp_path / "store", "-list")


@pytest.mark.parametrize("length", [1, 31, 32, 128])
def test_openssl_verifies_a_pkcs12_password_of_any_length(length):
    password = ("abcdefg" * 20)[:length]
    raw = pkcs12_store(ROOTS, check_password(password))
    printed = run("openssl", "pkcs12", "-nokeys", "-passin", f"pass:{password}", input=raw)
    assert parse_certificates(printed.encode()) == ROOTS


@pytest.mark.parametrize("password", ["", MARKER * 22, f"{MARKER}\n2", f"{MARKER}é"])
def test_a_password_that_java_might_not_take_is_refused_and_not_shown(password):
    assert "printable ASCII" in refusal(check_password, password)


def test_openssl_loads_pkcs12_without_a_password():
    printed = run("openssl", "pkcs12", "-nokeys", "-passin", "pass:", input=pkcs12_store(ROOTS))
    assert parse_certificates(printed.encode()) == ROOTS
    assert len(re.findall("2.16.840.1.113894.746875.1.1|Trusted key usage", printed)) == 2


@pytest.mark.parametrize(
    ("options", "readable"),
    [(["-storetype", "JKS"], True), (["-storetype", "PKCS12", *NO_PASSWORD], True), ([], False)],
    ids=["jks", "pkcs12", "pkcs12 with a password"],
)
def test_stores_written_by_keytool(options, readable, tmp_path):
    (tmp_path / "ca").write_bytes(ROOTS[0].der)
    keytool(tmp_path / "store", "-importcert", "-noprompt", "-file", tmp_path / "ca", *options)
    assert read_store((tmp_path / "store").read_bytes()) == ({ROOTS[0]} if readable else None)


def test_a_store_with_a_private_key_is_no_trust_store(tmp_path):
    (tmp_path / "store").write_bytes(jks_store(ROOTS))
    keytool(tmp_path / "store", "-genkeypair", "-keyalg", "EC", "-dname", "CN=a", "-keypass", "changeit")
    assert read_store((tmp_path / "store").read_bytes()) is None


def test_stores_from_which_java_would_trust_less_are_not_sound():
    first, second = (root.fingerprint for root in ROOTS)
    jks, pkcs12 = jks_store(ROOTS), pkcs12_store(ROOTS)
    assert read_store(jks[:-1] + bytes([jks[-1] ^ 1])) is None
    assert read_store(signed_jks(jks[:-20].replace(second.encode(), first.encode()))) is None
    assert read_store(signed_jks(jks[:-30])) is None
    assert read_store(pkcs12.replace(bytes.fromhex("6086480186f966"), bytes(7), 1)) is None
    assert read_store(pkcs12 + b"\0") is None
    assert read_store(b"") is None


def test_a_jks_may_spell_the_certificate_type_as_go_writers_do():
    assert read_store(signed_jks(jks_store(ROOTS)[:-20].replace(b"\0\5X.509", b"\0\4X509"))) == set(ROOTS)


@quick
@given(damaged(pkcs12_store(ROOTS)) | damaged(jks_store(ROOTS)[:-20]).map(signed_jks))
def test_a_damaged_store_is_unsound_or_loses_no_entry(raw):
    held = read_store(raw)
    assert held is None or len(held) == 2


def test_a_store_that_many_targets_hold_is_parsed_once():
    raw = jks_store(ROOTS)
    assert read_store(raw) is read_store(bytes(bytearray(raw))) is not None

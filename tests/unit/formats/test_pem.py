import ssl
import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import certifi
import pytest
from hypothesis import given

from tests.unit.formats.support import MARKER, damaged, outcome, quick, refusal, run
from unstale.formats import der, pem
from unstale.formats.pem import certificate_from_der, parse_certificates, public_roots, render_bundle
from unstale.local.certificates import make_ca

pytestmark = pytest.mark.filterwarnings("error")

BUNDLE = Path(__file__).with_name("two-roots.pem").read_bytes()
TEXT = BUNDLE.decode()
END = "-----END CERTIFICATE-----\n"
FIRST, SECOND = (block + END for block in TEXT.split(END)[:2])
ROOTS = parse_certificates(BUNDLE)


def block(label):
    return f"-----BEGIN {label}-----\n{MARKER}\n-----END {label}-----\n"


SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": ("# roots\n" + TEXT).replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "two files with boms": FIRST.encode("utf-8-sig") + SECOND.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be": TEXT.encode("utf-16-be"),
    "utf-16 appended to utf-8": FIRST.encode() + SECOND.encode("utf-16"),
    "latin-1 comment": f"Société\n{TEXT}".encode("latin-1"),
    "indented": textwrap.indent(TEXT, " \t").encode(),
    "pasted from a web page": textwrap.indent(TEXT, "\N{NO-BREAK SPACE}").encode(),
    "text between": f"# one\n{FIRST}\nsubject=CN = two\n---\n{SECOND}the end".encode(),
    "commented out": (TEXT + textwrap.indent(make_ca("old").decode(), "# ")).encode(),
    "glued, no final newline": (FIRST.strip() + SECOND.strip()).encode(),
    "folded": f"# roots\n{TEXT}".replace("\n", " ").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_pem_as_people_save_it_reads_like_a_clean_file(how):
    assert render_bundle(parse_certificates(SAVED[how])) == BUNDLE


BAD = {
    "empty": ("", "no PEM certificate"),
    "prose": (MARKER, "no PEM certificate"),
    "key": (TEXT + block("PRIVATE KEY"), "private key"),
    "rsa key": (block("RSA PRIVATE KEY") + TEXT, "private key"),
    "key after parameters": (block("EC PARAMETERS") + block("EC PRIVATE KEY"), "private key"),
    "commented key": (TEXT + textwrap.indent(block("OPENSSH PRIVATE KEY"), "# "), "private key"),
    "crl": (FIRST + block("X509 CRL"), "block 2 is X509 CRL"),
    "unknown block": (block("S3CR3T"), "block 1 is another type"),
    "no end": (FIRST + SECOND[:200], "certificate 2 is truncated"),
    "no end before the next": (FIRST[:200] + SECOND, "certificate 1 is truncated"),
    "no begin": (FIRST + SECOND[100:], "certificate 2 is truncated"),
    "cut in the marker": (FIRST + SECOND[:15], "certificate 2 is truncated"),
    "smart dashes": (FIRST.replace("-----", "\N{EM DASH}") + SECOND, "certificate 1 is truncated"),
    "lost line": (FIRST + SECOND.replace(SECOND.splitlines()[3], ""), "certificate 2 is damaged"),
    "not base64": (FIRST.replace("MII", "M*II", 1), "certificate 1 is damaged"),
    "empty block": ("-----BEGIN CERTIFICATE-----\n" + END, "certificate 1 is damaged"),
}


@pytest.mark.parametrize("what", BAD)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_bad_pem_names_the_cause(what, encoding):
    text, cause = BAD[what]
    assert cause in refusal(parse_certificates, text.encode(encoding))


def test_der_gets_a_hint():
    assert "looks like DER" in refusal(parse_certificates, ROOTS[0].der)


def test_limits(monkeypatch):
    assert "larger" in refusal(parse_certificates, b" " * (pem.MAX_PEM_BYTES + 1))
    monkeypatch.setattr(pem, "MAX_CERTIFICATES", 3)
    assert "more than 3" in refusal(parse_certificates, BUNDLE * 2)


def test_a_certificate_is_described_as_openssl_does():
    expiry = datetime(2020, 5, 1, tzinfo=UTC)
    raw = make_ca("Old\nRoot", expiry)
    (certificate,) = parse_certificates(raw)
    assert (certificate.subject, certificate.not_after) == ("CN=Old?Root", expiry)
    assert certificate.not_before < expiry
    printed = run("openssl", "x509", "-noout", "-fingerprint", "-sha256", input=raw)
    assert printed.split("=")[1].strip().replace(":", "").lower() == certificate.fingerprint


def test_file_order_is_kept_and_a_bundle_ignores_it():
    certificates = parse_certificates((SECOND + FIRST + SECOND).encode())
    assert certificates == (ROOTS[1], ROOTS[0], ROOTS[1])
    assert render_bundle(certificates) == BUNDLE
    assert ssl.DER_cert_to_PEM_cert(ROOTS[0].der) == FIRST
    assert ROOTS[0].fingerprint < ROOTS[1].fingerprint
    assert render_bundle([]) == b""


def with_field(index, element):
    """The first root with one field of its signed part replaced."""
    signed, *rest = der.elements(der.unwrap(ROOTS[0].der, der.SEQUENCE))
    fields = [der.encode(*field) for field in der.elements(signed.content)]
    fields[index] = element
    return der.encode(der.SEQUENCE, der.encode(der.SEQUENCE, *fields), *(der.encode(*each) for each in rest))


@pytest.mark.parametrize("serial", [b"\0", b"\xee\x2b"])
def test_odd_serials_parse_unchanged_and_without_warnings(serial):
    odd = with_field(1, der.encode(der.INTEGER, serial))
    assert certificate_from_der(odd).der == odd


@pytest.mark.parametrize(
    ("kind", "tag", "value", "subject"),
    [
        (6, 0x13, b"USA", "C=USA"),
        (10, 0x13, b"AT&T", "O=AT&T"),
        (3, 0x13, b"*.example.test", "CN=*.example.test"),
        (3, 0x14, "Société".encode("latin-1"), "CN=Société"),
        (3, 0x1E, "Société".encode("utf-16-be"), "CN=Société"),
    ],
)
def test_odd_names_that_openssl_reads_parse_without_warnings(kind, tag, value, subject):
    attribute = der.encode(der.SEQUENCE, der.encode(der.OID, bytes([0x55, 4, kind])), der.encode(tag, value))
    odd = with_field(5, der.encode(der.SEQUENCE, der.encode(der.SET, attribute)))
    assert certificate_from_der(odd).subject == subject
    options = ["-inform", "der", "-noout", "-subject", "-nameopt", "utf8"]
    assert run("openssl", "x509", *options, input=odd) == f"subject={subject}\n"


@pytest.mark.parametrize("index", range(7))
def test_damage_in_any_field_is_noticed(index):
    assert "damaged" in refusal(certificate_from_der, with_field(index, der.encode(der.SEQUENCE, b"\5\0")))


def test_every_public_root_is_read():
    assert len(public_roots()) == certifi.contents().count("BEGIN CERTIFICATE") > 50


def test_heavy_libraries_load_only_when_used():
    names = {path.stem for path in Path(pem.__file__).parent.glob("[a-z]*.py")}
    modules = [f"unstale.formats.{name}" for name in names]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "unstale.formats.pem" in loaded
    assert not loaded & {"cryptography", "re2"}


@quick
@given(damaged(BUNDLE), damaged(ROOTS[0].der))
def test_damage_is_refused_or_loses_no_certificate(text, binary):
    certificates, certificate = outcome(parse_certificates, text), outcome(certificate_from_der, binary)
    assert certificates is None or len(certificates) == 2
    assert certificate is None or certificate.der == binary

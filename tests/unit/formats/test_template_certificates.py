"""The filters `pem`, `pkcs12` and `frompkcs12`, judged by other programs where those are installed."""

from datetime import UTC, datetime
from itertools import permutations

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.unit.formats.support import run
from unstale.formats.keystores import read_store
from unstale.formats.pem import parse_certificates
from unstale.formats.templates.evaluation import evaluate
from unstale.formats.templates.jobs import Job, TemplateFailure

PEM = serialization.Encoding.PEM
PRIVATE = ec.generate_private_key(ec.SECP256R1())
KEY = PRIVATE.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def certificate(subject, issuer, key=PRIVATE):
    names = (x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject))
    dates = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2040))
    built = x509.CertificateBuilder(*names, key.public_key(), 1, *dates)
    return built.sign(key, hashes.SHA256()).public_bytes(PEM).decode()


LEAF, LOWER, UPPER = certificate("leaf", "lower"), certificate("lower", "upper"), certificate("upper", "root")
ROOT = certificate("root", "root")


def rendered(source, **inputs):
    return evaluate(Job({"k": source}, "", inputs, "shop/app"))["k"]


def test_the_parts_of_a_chain_are_found_in_any_order():
    for blocks in permutations([LEAF, LOWER, UPPER, ROOT]):
        text = ("\ufeffBag Attributes\n" + KEY + "".join(blocks)).replace("\n", "\r\n").rstrip()
        parts = {"leaf": LEAF, "intermediates": LOWER + UPPER, "root": ROOT, "key": KEY, "private key": KEY}
        for part, expected in (parts | {"certificates": "".join(blocks)}).items():
            assert rendered("{{ text | pem(part) }}", text=text, part=part).decode() == expected
    assert rendered("{{ text | pem('intermediates') }}", text=LEAF) == b""


@pytest.mark.parametrize(
    ("source", "text", "cause"),
    [
        ("pem('root')", LEAF, "no such part"),
        ("pem('key')", LEAF, "no such part"),
        ("pem", LEAF + ROOT[:-30], "damaged"),
        ("pem('leaf')", LEAF + certificate("other", "root"), "exactly one chain"),
        ("pem", LEAF + ROOT.replace("CERTIFICATE", "TRUSTED CERTIFICATE"), "another form"),
        ("pem('key')", KEY + KEY.replace("PRIVATE", "EC PRIVATE"), "more than one private key"),
        ("pem('key')", KEY.replace("PRIVATE", "ENCRYPTED PRIVATE"), "is encrypted"),
        ("pkcs12(text, 'pw\\n')", KEY + LEAF, "Java opens no store"),
        ("pkcs12(text, 'pässword')", KEY + LEAF, "Java opens no store"),
        ("pkcs12(key=text)", KEY + LEAF, "both a key and a password"),
        (
            "pkcs12(text, 'pw')",
            KEY + certificate("a", "b", ec.generate_private_key(ec.SECP256R1())),
            "does not belong",
        ),
        ("pkcs12(text, 'pw') | frompkcs12('other')", KEY + LEAF, "another password"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_material_is_refused(source, text, cause):
    with pytest.raises(TemplateFailure, match=cause):
        rendered(f"{{{{ text | {source} }}}}", text=text)


def key_store(password):
    return rendered(
        "{{ chain | pkcs12(key, password, alias='web') }}", chain=LOWER + LEAF, key=KEY, password=password
    )


@pytest.mark.parametrize("password", ["x", 'p@ss "$\\', "long" * 20])
def test_a_key_store_is_stable_and_opens_again(password):
    store = key_store(password)
    assert store == key_store(password)
    assert rendered("{{ store | frompkcs12(pw) }}", store=store, pw=password).decode() == KEY + LEAF + LOWER


def test_java_takes_the_key_out_of_a_key_store(tmp_path):
    (tmp_path / "store.p12").write_bytes(key_store("changeit"))
    command = ["keytool", "-certreq", "-alias", "web", "-keystore", "store.p12", "-storepass", "changeit"]
    assert "BEGIN NEW CERTIFICATE REQUEST" in run(*command, cwd=tmp_path)


def test_without_a_key_it_is_a_trust_store():
    assert read_store(rendered("{{ ca | pkcs12 }}", ca=ROOT + UPPER)) == set(
        parse_certificates((ROOT + UPPER).encode())
    )

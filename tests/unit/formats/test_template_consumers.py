"""The shipped examples, with inputs as people have them, read by the programs that they are for."""

import base64
import getpass
import json
import shutil
import socket
import ssl
import subprocess
from http.client import HTTPConnection
from itertools import permutations
from urllib.parse import parse_qs, unquote, urlsplit

import bcrypt
import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization.pkcs12 import serialize_key_and_certificates

from tests.support.chart import helm
from tests.support.install import ROOT as REPOSITORY
from tests.unit.formats.support import run
from tests.unit.formats.test_template_certificates import KEY, LEAF, LOWER, PRIVATE, ROOT, UPPER
from unstale.formats.templates.evaluation import evaluate
from unstale.formats.templates.jobs import Job, TemplateFailure
from unstale.local.waiting import wait_for

AWKWARD = "p@ss \"w'\\o$rd#: {é€😀}%"
SCALARS = """
no Yes y N on OFF 0440 0o440 08 0xFF -0x1f 0b11 1_000 +1 -0 1e3 1e-3 1E+3 .5 -.5 5. 1.10 1.0 1.5e+300 0.1e1
12345678901234567890 123456789012345678901234567890 0.12345678901234567890 12:30 2030-01-01 2030-01-01T10:00:00Z
1.2.3 100m 1Gi 0x 0o8 _1 1_ e3 = ~ null NULL True tRUE inf NaN a:b /a $HOME é "no" '0440' "a\\tb" [] {}
""".split()  # noqa: SIM905


def example(file, number=0, **inputs):
    spec = list(yaml.safe_load_all((REPOSITORY / f"examples/derivations/{file}.yaml").read_text()))[number][
        "spec"
    ]
    return evaluate(Job(spec.get("data", {}), spec.get("dataFrom", ""), inputs, "shop/app"))


def from_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.fixture
def read_by_helm(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
    (tmp_path / "templates/echo.yaml").write_text("seen: {{ toJson .Values | b64enc }}")

    def read(values):
        (tmp_path / "given.yaml").write_bytes(values)
        printed = helm("template", tmp_path, "-f", tmp_path / "given.yaml")
        return json.loads(base64.b64decode(yaml.safe_load(printed)["seen"]))

    return read


def test_helm_reads_untouched_values_as_it_did_before(read_by_helm):
    values = "".join(f"k{number}: {each}\n" for number, each in enumerate(SCALARS))
    values = from_windows(values + "keys: {on: 1, 80: 2, 0x10: 3, 1.50: 4}\ntext: |\n  a\n\n  b: c\n")
    merged = example("gitops", 1, base={"values.yaml": values}, git={"token": "0123\n"})["values.yaml"]
    assert read_by_helm(merged) == read_by_helm(values.encode()) | {"git": {"token": "0123"}}


@pytest.mark.parametrize("writer", ["toyaml", "tojson"])
def test_helm_reads_text_as_text(read_by_helm, writer):
    texts = [*SCALARS, AWKWARD, "", " a ", "a\r\nb\n", "\ufeff\x85\u2028\x7f\x1b", "- a", "*a", "!a", "---"]
    value = {"list": texts, "map": dict.fromkeys(texts, "x")}
    assert read_by_helm(evaluate(Job({"k": f"{{{{ v | {writer} }}}}"}, "", {"v": value}, ""))["k"]) == value


def test_helm_reads_the_configuration_file(read_by_helm):
    mail = {"host": "smtp\n", "port": "25\r\n", "footer": from_windows("Café\n\n  key: 1\n")}
    assert read_by_helm(example("config-file", mail=mail, smtp={"password": AWKWARD})["config.yaml"]) == {
        "smtp": {"host": "smtp", "port": 25, "password": AWKWARD},
        "footer": "Café\n\n  key: 1\n",
    }


def test_logins_survive_in_urls_and_pull_secrets():
    urls = example("database-url", db={"host": "db:5432\n"}, login={"password": AWKWARD})
    url = urlsplit(urls["url"].decode())
    assert (unquote(url.password), url.port, b"\n" in urls["url"]) == (AWKWARD, 5432, False)
    assert parse_qs(urls["jdbc"].decode().partition("?")[2])["password"] == [AWKWARD]
    robot = {"registry": "r.example\n", "username": "ci\r\n", "token": AWKWARD + "\n"}
    login = json.loads(example("pull-secret", robot=robot)[".dockerconfigjson"])["auths"]["r.example"]
    assert base64.b64decode(login["auth"]).decode() == f"ci:{AWKWARD}"


def test_the_later_login_for_a_registry_wins_whole():
    new = {"auths": {"r": {"username": "u", "password": "new"}}}
    logins = [
        {".dockerconfigjson": json.dumps(each)} for each in ({"auths": {"r": {"auth": "dTpvbGQ="}}}, new)
    ]
    assert json.loads(example("merge", logins=logins)[".dockerconfigjson"]) == new


def test_a_kubeconfig_gives_its_current_context():
    config = {
        "current-context": "b",
        "contexts": [{"name": each, "context": {"cluster": each, "user": each}} for each in "ab"],
        "clusters": [
            {"name": each, "cluster": {"server": each, "certificate-authority-data": ""}} for each in "ab"
        ],
        "users": [{"name": each, "user": {"token": each}} for each in "ab"],
    }
    found = example(
        "extract-field", remote={"kubeconfig": yaml.dump(config), "account.json": '{"project_id": 1}'}
    )
    assert (found["server"], found["token"]) == (b"b", b"b")


def stores(password):
    tls = {
        "tls.crt": from_windows(UPPER + LEAF + LOWER),
        "tls.key": from_windows(KEY),
        "ca.crt": ROOT + UPPER,
    }
    return example("pkcs12", tls=tls, store={"password": password})


def from_store(raw, password):
    return example("pkcs12", 1, stores={"keystore.p12": raw}, store={"password": password})


def test_each_certificate_of_a_store_is_followed_by_its_issuer():
    for others in permutations([LOWER, UPPER, ROOT]):
        leaf, *rest = (x509.load_pem_x509_certificate(each.encode()) for each in (LEAF, *others))
        raw = serialize_key_and_certificates(b"a", PRIVATE, leaf, rest, serialization.NoEncryption())
        assert from_store(raw, "")["tls.crt"].decode() == LEAF + LOWER + UPPER + ROOT


def test_java_and_openssl_open_the_stores(tmp_path):
    password = AWKWARD.encode("ascii", "ignore").decode()
    for name, raw in stores(password).items():
        (tmp_path / name).write_bytes(raw)
    keytool = ["keytool", "-J-Duser.language=en", "-list", "-rfc", "-storepass", password, "-keystore"]
    assert "Certificate chain length: 3" in run(*keytool, tmp_path / "keystore.p12")
    assert run(*keytool, tmp_path / "truststore.p12").count("trustedCertEntry") == 2
    opened = run(
        "openssl", "pkcs12", "-nodes", "-in", tmp_path / "keystore.p12", "-passin", f"pass:{password}"
    )
    assert all(each in opened for each in (KEY, LEAF, LOWER, UPPER))


def test_a_store_from_java_is_read_unless_it_has_two_keys(tmp_path):
    def with_key(alias):
        options = ["-keyalg", "EC", "-dname", "CN=a", "-storepass", "changeit", "-alias", alias]
        run("keytool", "-genkeypair", "-keystore", tmp_path / "a.p12", *options)
        return (tmp_path / "a.p12").read_bytes()

    assert b"PRIVATE KEY" in from_store(with_key("one"), "changeit")["tls.key"]
    with pytest.raises(TemplateFailure, match="more than one private key"):
        from_store(with_key("two"), "changeit")


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_nginx_serves_the_chain_and_checks_the_passwords(tmp_path):
    files = example("pem-chain", bought={"pem": from_windows(ROOT + UPPER + KEY + LEAF + LOWER)})
    files |= example("htpasswd", users={"admin": AWKWARD, "ann.lee": " spaces "})
    files["auth"] += b"control:" + bcrypt.hashpw(b"pw", bcrypt.gensalt(4))
    for name, raw in files.items():
        (tmp_path / name).write_bytes(raw)
    temporary = "".join(
        f"{each}_temp_path .;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    (tmp_path / "nginx.conf").write_text(
        f"user {getpass.getuser()}; daemon off; master_process off; pid pid; error_log stderr;"
        f"events {{}} http {{ access_log off; {temporary} server {{"
        f"listen 127.0.0.1:{address[1]} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key;"
        "root .; auth_basic shop; auth_basic_user_file auth; } }"
    )
    anyone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE

    def status(login):
        connection = HTTPConnection(*address)
        with anyone.wrap_socket(socket.create_connection(address)) as connection.sock:
            connection.request(
                "GET", "/ca.crt", headers={"Authorization": b"Basic " + base64.b64encode(login.encode())}
            )
            return connection.getresponse().status

    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_for((tmp_path / "pid").exists, "nginx to start")
            if status("control:pw") == 500:
                pytest.skip("this nginx was built without bcrypt")
            assert [*map(status, [f"admin:{AWKWARD}", "ann.lee: spaces ", "ann.lee:spaces"])] == [
                200,
                200,
                401,
            ]
            shown = run("openssl", "s_client", "-showcerts", "-connect", f"127.0.0.1:{address[1]}", input=b"")
            assert shown.index(LEAF) < shown.index(LOWER) < shown.index(UPPER)
        finally:
            nginx.terminate()

"""What goes over the wire, to a sink on loopback."""

import ssl

import pytest
import trustme

from tests.support.sink import RecordingSink
from unstale.local.certificates import make_ca
from unstale.local.children import reserved_port
from unstale.model.errors import BadValue
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref, namespace_ref
from unstale.server.events import Event
from unstale.source.sink import SendResult, Sink

REF = Ref(SECRET, "shop", "login")


@pytest.fixture
def server():
    with RecordingSink() as server:
        yield server


def test_events_are_references_on_one_connection(server):
    sink = Sink(f" {server.url}/home/default?a=b\n")
    for number, ref in enumerate([REF, namespace_ref("shop"), None]):
        assert sink.send(str(number), ref) == SendResult()
    first = server.deliveries[0]
    assert [each.event for each in server.deliveries] == [
        Event("0", "dev.unstale.changed", REF, has_timers=True),
        Event("1", "dev.unstale.changed", namespace_ref("shop"), has_timers=True),
        Event("2", "dev.knative.sources.ping"),
    ]
    assert first.data == {"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "login"}
    assert {key: first.headers[f"ce-{key.lower()}"] for key in first.data} == first.data
    assert {(each.path, each.client_port) for each in server.deliveries} == {
        ("/home/default?a=b", first.client_port)
    }


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (202, SendResult()),
        (307, SendResult("the sink answered 307")),
        (400, SendResult("the sink answered 400")),
        (429, SendResult("the sink answered 429", retry_after=7)),
    ],
)
def test_only_2xx_acknowledges(server, code, result):
    server.answer = lambda event: code
    assert (Sink(server.url).send("7", REF), len(server.deliveries)) == (result, 1)


def test_a_sink_that_hangs_up_was_reached_and_an_absent_one_was_not(server):
    server.answer = lambda event: None
    hung_up = Sink(server.url).send("7", REF)
    with reserved_port() as port:
        absent = Sink(f"http://127.0.0.1:{port}").send("7", REF)
    assert (bool(hung_up.problem), hung_up.reached) == (True, True)
    assert absent == SendResult("cannot reach the sink: Connection refused", reached=False)


def test_proxy_variables_divert_nothing(server, monkeypatch):
    with RecordingSink() as proxy:
        for name, value in {"http_proxy": proxy.url, "all_proxy": proxy.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        Sink(server.url).send("7", REF)
    assert (len(server.deliveries), proxy.deliveries) == (1, [])


def test_knatives_token_is_sent_while_it_is_mounted(server, tmp_path, monkeypatch):
    monkeypatch.setattr("unstale.source.sink.OIDC_TOKEN", token := tmp_path / "token")
    sink = Sink(server.url)
    sink.send("7", REF)
    for text in ("first.a.b", "renewed.a.b\n"):
        token.write_text(text)
        sink.send("7", REF)
    sent = [each.headers.get("Authorization") for each in server.deliveries]
    assert sent == [None, "Bearer first.a.b", "Bearer renewed.a.b"]
    token.write_text("two\nlines")
    assert sink.send("7", REF) == SendResult(f"{token} does not hold a token", reached=False)


def test_overrides_become_encoded_extensions(server):
    overrides = '\ufeff{"extensions": {"Cluster": "a b\\r\\n%\u00e9", "live": true, "kind": 3}}\r\n'
    Sink(server.url, overrides=overrides).send("7", REF)
    headers = server.deliveries[0].headers
    assert [headers[f"ce-{name}"] for name in ("cluster", "live", "kind")] == [
        "a%20b%0D%0A%25%C3%A9",
        "true",
        "3",
    ]


@pytest.mark.parametrize("overrides", ["", " \n", "{}", "null", '{"extensions": null}'])
def test_empty_overrides(server, overrides):
    assert Sink(server.url, overrides=overrides).send("7", None) == SendResult()


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("127.0.0.1:80", {}, "starts with http"),
        ("http://me:secret@127.0.0.1/", {}, "must not hold a user"),
        ("http://127.0.0.1", {"overrides": "{"}, "K_CE_OVERRIDES must be JSON"),
        ("http://127.0.0.1", {"overrides": '{"extensions": ["a"]}'}, "K_CE_OVERRIDES must be JSON"),
        ("http://127.0.0.1", {"overrides": '{"extensions": {"type": "a"}}'}, "cannot be the name"),
        ("http://127.0.0.1", {"overrides": '{"extensions": {"a: b": "a"}}'}, "cannot be the name"),
        ("http://127.0.0.1", {"overrides": '{"extensions": {"a": {}}}'}, "must be text"),
        ("https://127.0.0.1", {"authorities": "/etc/ca.crt"}, "not a path"),
        ("https://127.0.0.1", {"authorities": make_ca("cut").decode().replace("MII", "", 1)}, "undamaged"),
    ],
)
def test_bad_settings_are_refused_by_name(url, options, cause):
    with pytest.raises(BadValue, match=cause):
        Sink(url, **options)


def test_a_tls_sink_is_trusted_only_with_its_authority():
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    pem, other = authority.cert_pem.bytes().decode(), make_ca("other").decode()
    as_pasted = f"\ufeff# Z\u00fcrich\n{other}{pem}".replace("\n", " \r\n  ").rstrip()
    with RecordingSink(tls) as server:
        results = [Sink(server.url, authorities=text).send("7", REF) for text in (pem, as_pasted, other, "")]
    assert results[:2] == [SendResult(), SendResult()]
    assert all("certificate" in result.problem and not result.reached for result in results[2:])
    assert len(server.deliveries) == 2


def test_knatives_trust_bundles_are_trusted_and_read_again_when_they_change(tmp_path, monkeypatch):
    monkeypatch.setattr("unstale.source.sink.TRUST_BUNDLES", tmp_path)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (tmp_path / "..data").mkdir()
    (tmp_path / "notes").write_text("no certificate")
    (tmp_path / "bundle.pem").write_bytes(make_ca("before"))
    with RecordingSink(tls) as server:
        sink = Sink(server.url)
        assert "certificate" in sink.send("7", REF).problem
        assert "certificate" in sink.obstacle()
        (tmp_path / "bundle.pem").write_bytes(authority.cert_pem.bytes())
        assert Sink(server.url).send("7", REF) == SendResult()
        sink.send("7", REF)
        assert (sink.send("7", REF), sink.obstacle()) == (SendResult(), "")


def test_an_obstacle_is_what_would_stop_every_event_and_is_found_without_sending_one():
    with RecordingSink() as server:
        sink = Sink(server.url)
        assert (sink.obstacle(), server.deliveries) == ("", [])
        for code, obstacle in (
            (404, "the sink answered 404"),
            (503, ""),
            (403, "the sink answered 403"),
            (204, ""),
        ):
            server.answer = lambda event, code=code: code
            sink.send("7", REF)
            assert sink.obstacle() == obstacle
    assert sink.obstacle() == "cannot reach the sink: Connection refused"

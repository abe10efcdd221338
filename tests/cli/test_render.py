import json

import pytest
import yaml
from click.testing import CliRunner

from tests.support.derivations import named
from unstale.cli.main import main
from unstale.local.samples import build, config_map, derivation, secret
from unstale.model.kinds import SERVICE

DB, LOGIN = {"kind": "ConfigMap", "name": "db"}, {"kind": "Secret", "name": "login"}
APP = derivation(
    "", "app", {"db": DB, "login": LOGIN}, {"kind": "Secret"}, {"url": "{{ login.pw }}@{{ db.host }}"}
)
INPUTS = [config_map("", "db", {"host": "one"}), secret("", "login", {"pw": "hunter2"})]


@pytest.fixture
def render(tmp_path):
    def run(*documents, flags=("--offline", "--show-secrets"), encode=str.encode):
        text = "---\n".join(each if isinstance(each, str) else yaml.safe_dump(each) for each in documents)
        (tmp_path / "in.yaml").write_bytes(encode(text))
        return CliRunner().invoke(main, ["render", "-f", str(tmp_path / "in.yaml"), *map(str, flags)])

    return run


def with_spec(**spec):
    return APP | {"spec": APP["spec"] | spec}


def test_files_alone_need_no_cluster_and_secret_values_are_hidden(render):
    result = render(APP, *INPUTS, flags=["-n", "shop", "-o", "json"])
    assert json.loads(result.stdout) == {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "app", "namespace": "shop"},
        "type": "Opaque",
        "data": {"url": "(hidden)"},
    }


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n# nothing\n---\n{text}\n---\n".encode(),
        lambda text: json.dumps({"kind": "List", "items": [*yaml.safe_load_all(text)]}, indent="\t").encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(render, encode):
    assert yaml.safe_load(render(APP, *INPUTS, encode=encode).stdout)["stringData"] == {"url": "hunter2@one"}


def test_it_takes_several_files_a_folder_and_the_standard_input(tmp_path):
    (folder := tmp_path / "inputs").mkdir()
    (folder / "README.md").write_text("{")
    (folder / "db.yml").write_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {host: 2030-01-01}}"
    )
    (tmp_path / "login.json").write_text(json.dumps(INPUTS[1]))
    arguments = ["render", "--show-secrets", "-f", "-", str(folder), "-f", str(tmp_path / "login.json")]
    assert "hunter2@2030-01-01" in CliRunner().invoke(main, arguments, input=json.dumps(APP)).stdout


@pytest.mark.parametrize(
    ("documents", "code", "message"),
    [
        ([APP, INPUTS[1]], 1, "derivation default/app: input db: configmap db does not exist"),
        (
            [with_spec(data={"url": "\n{{ login.typo }}"}), *INPUTS],
            1,
            "data.url, line 2, column 4: undefined value login.typo",
        ),
        ([with_spec(target={"kind": "ConfigMap"}), *INPUTS], 1, "needs a Secret as target"),
        ([with_spec(target=LOGIN), *INPUTS], 1, "among its own inputs"),
        (
            [with_spec(target={"kind": "Secret", "labels": {"unstale.dev/mirror-of": "x"}})],
            1,
            "only Unstale may set",
        ),
        (
            [with_spec(target={"kind": "Secret", "labels": {"a": "{{ db.host }}"}})],
            1,
            "labels are no templates",
        ),
        (
            [with_spec(target={"kind": "Secret", "type": "kubernetes.io/tls"}), *INPUTS],
            1,
            "needs tls.crt and tls.key",
        ),
        (
            [with_spec(inputs={"db": DB | {"namespace": "other"}})],
            1,
            "spec.inputs.db: 'namespace' is not one of",
        ),
        ([with_spec(inputs={"my-db": DB})], 1, "spec.inputs.my-db: an input's name is"),
        (
            [with_spec(inputs={"s": {"kind": "Service", "name": "s"}})],
            1,
            "spec.inputs.s.apiVersion: is needed",
        ),
        ([with_spec(inputs={"s": {"kind": "Secret", "selector": {}}})], 1, "would select everything"),
        ([with_spec(data={"port": 80})], 1, "spec.data.port: must be text; put it in quotes"),
        ([with_spec(data={"a/b": ""})], 1, "not a valid data key"),
        (INPUTS, 2, "the files hold no Derivation"),
        (["a: [hunter2\nb: 1\n"], 2, "in.yaml: not valid YAML at line 2"),
        (["url: {{ db.host }}\n"], 2, "in.yaml: not valid YAML at line 1"),
        ([APP, INPUTS[1] | {"data": {"pw": "hunter2!"}}], 2, "the value of pw is not base64"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_errors_name_the_cause_and_no_value(render, documents, code, message):
    result = render(*documents)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_what_the_files_lack_comes_from_the_cluster(render, plane, admin, ns):
    team = ns("team")
    admin.create(config_map(team, "db", {"host": "in-cluster"}))
    admin.create(secret(team, "login", {"pw": "live"}, labels={"a": "b"}))
    cache = admin.create(build(SERVICE, team, "cache", spec={"ports": [{"port": 7}]}))
    inputs = {
        "db": DB,
        "logins": {"kind": "Secret", "selector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}},
        "cache": named(cache, apiVersion="v1"),
    }
    app = with_spec(
        inputs=inputs, data={"url": "{{ logins[0].pw }}@{{ db.host }}:{{ cache.spec.ports[0].port }}"}
    )
    result = render(app, INPUTS[0], flags=["--show-secrets", "-n", team, "--kubeconfig", plane.kubeconfig])
    assert yaml.safe_load(result.stdout)["stringData"] == {"url": "live@one:7"}
    result = render(app, flags=[])
    assert (result.exit_code, "--offline" in result.stderr) == (2, True)


def test_crds_prints_ours_and_not_the_proxy():
    kinds = [
        each["spec"]["names"]["kind"]
        for each in yaml.safe_load_all(CliRunner().invoke(main, ["crds"]).stdout)
    ]
    assert "Derivation" in kinds
    assert "Proxy" not in kinds

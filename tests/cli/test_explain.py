"""`unstale explain`."""

import json
import re
from functools import partial

from tests.cli.terminal import by_target, next_second
from tests.support import marks
from tests.support.pods import Kubelet
from unstale.local import samples
from unstale.model import kinds


def test_a_chain_across_functions_with_its_last_changes(terminal, admin, world, team):
    proxy = terminal.proxy()
    secret = terminal.proxy_secret(team)
    web = terminal.app(team, "web", secret)
    terminal.proxy("new")
    world.event(proxy, follow=True)
    Kubelet(world).run(web)
    next_second()
    terminal.proxy("newest")

    def tree(*arguments):
        result = terminal.run("explain", *arguments)
        assert result.exit_code == 0
        return re.sub(r"\d{4}-\S+Z", "TIME", result.stdout).splitlines()

    assert tree("secrets/proxy-env", "-n", team) == [
        f"{secret}  stale (proxy): keys HTTP_PROXY, http_proxy differ",
        "last changed by Unstale at TIME: the proxy keys follow the present Proxy",
        "├── comes from",
        "│   ├── proxy cluster",
        "│   ├── infrastructure cluster",
        "│   ├── network cluster",
        "│   └── configmap kube-system/cluster-config-v1  absent",
        "└── feeds",
        f"    └── {web}  waiting (rollout): waiting for {secret}, which is not fresh",
        "        last changed by Unstale at TIME: restarted for a change of secret/proxy-env",
    ]
    from_below = tree("Deploy", f"{team}/web")
    assert from_below[0].startswith(f"{web}  waiting")
    assert "        ├── proxy cluster" in from_below

    for event in admin.list(kinds.EVENT, team):
        admin.delete(event.ref)
    document = json.loads(terminal.run("explain", "proxy/cluster", "-o", "json").stdout)
    links = by_target(document["links"])
    assert (document["kind"], list(links)) == ("Explanation", ["Secret/proxy-env", "Deployment/web"])
    written = next(each["time"] for each in admin.get(secret).writes if each["manager"] == "unstale")
    assert links["Secret/proxy-env"]["lastChange"] == {"time": written, "reason": "", "message": ""}


def test_pictures_of_the_whole_cluster(terminal, team):
    root, bundle, copy = terminal.bundle_chain(team)
    web = terminal.app(team, "web", copy)
    chain = {
        (str(root), "trust", str(bundle)),
        (str(bundle), "mirror", str(copy)),
        (str(copy), "rollout", str(web)),
    }

    picture = terminal.run("explain", "-o", "mermaid").stdout
    names = dict(re.findall(r'(n\d+)\["([^"<]+)', picture))
    assert {
        (names[a], how, names[b]) for a, how, b in re.findall(r'(n\d+) -->\|"(.+)"\| (n\d+)', picture)
    } == chain

    picture = terminal.run("explain", "-o", "dot").stdout
    names = dict(re.findall(r'^  (n\d+) \[label="([^"\\]+)', picture, re.MULTILINE))
    assert {
        (names[a], how, names[b]) for a, b, how in re.findall(r'(n\d+) -> (n\d+) \[label="(.+)"', picture)
    } == chain

    lines = [line for line in terminal.run("explain").stdout.splitlines() if "last changed" not in line]
    assert lines == [
        str(root),
        f"└── {bundle}  fresh (trust)",
        f"    └── {copy}  fresh (mirror)",
        f"        └── {web}  fresh (rollout)",
    ]


IGNORED = [
    (kinds.DEPLOYMENT, {}, "it has no label unstale.dev/rollout=true"),
    (kinds.DEPLOYMENT, {"labels": {marks.ROLLOUT: "false"}}, "its label unstale.dev/rollout is not true"),
    (kinds.DEPLOYMENT, {"annotations": {marks.ROLLOUT: "true"}}, "it must be a label"),
    (kinds.CONFIG_MAP, {}, "nothing that has opted in reads it"),
    (kinds.CONFIG_MAP, {"labels": {"unstale.dev/miror": "true"}}, "did you mean unstale.dev/mirror?"),
    (kinds.CONFIG_MAP, {"labels": {"bundle.unstale.dev/corp": "true"}}, "may not supply CAs"),
    (kinds.SECRET, {"labels": {marks.MANAGED: "mirror"}}, "someone's copy of an object of ours"),
]


def test_it_says_why_an_object_is_ignored(terminal, admin, team):
    for number, (kind, marked, why) in enumerate(IGNORED):
        build = partial(samples.workload, spec={"replicas": 0}) if kind == kinds.DEPLOYMENT else samples.build
        ref = admin.create(build(kind, team, f"x{number}", **marked))
        result = terminal.run("explain", f"{kind}/{ref.name}", "-n", team)
        assert (result.exit_code, result.stdout.splitlines()[0]) == (0, str(ref))
        assert any(why in line and "Unstale ignores it" in line for line in result.stdout.splitlines()), why

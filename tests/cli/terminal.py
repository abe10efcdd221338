"""Runs the commands as a person would, in this process, and sets up the chains that they look at."""

import json
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from tests.support import marks
from tests.support.workloads import volume
from unstale.cli.main import main
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.scenes.openshift import describe_cluster
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET
from unstale.model.refs import Ref

PASSWORD = "hunter2-s3cret"
LONG_AGO = "2020-01-01T00:00:00Z"


def run(*arguments, **options):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)


def stamp(**ahead):
    return f"{datetime.now(UTC) + timedelta(**ahead):%Y-%m-%dT%H:%M:%SZ}"


def next_second():
    """The API dates writes in whole seconds."""
    now = stamp()
    wait_for(lambda: stamp() > now, "the next second")


def by_target(rows):
    return {"/".join([row["target"]["kind"], row["target"]["name"]]): row for row in rows if row["target"]}


class Terminal:
    def __init__(self, world, kubeconfig):
        self.world = world
        self.admin = world.admin
        self.options = ["--kubeconfig", kubeconfig, "--home-namespace", world.home]

    def run(self, *arguments, **options):
        return run(*arguments, *self.options, **options)

    def check(self, *arguments):
        """The exit code, and the rows by Kind/name."""
        result = self.run("check", "-o", "json", *arguments)
        return result.exit_code, by_target(json.loads(result.stdout)["targets"])

    def states(self, *arguments):
        code, rows = self.check(*arguments)
        return code, {name: row["state"] for name, row in rows.items()}

    def app(self, namespace, name, source, *, opted_in=True, mounted=False, annotations=None):
        """A Deployment with its pod. No pod ever gets ready here, so only Recreate can replace one."""
        reads = {"volumes": [volume(source.kind, source.name)]} if mounted else {}
        ref = self.admin.create(
            samples.workload(
                DEPLOYMENT,
                namespace,
                name,
                **(reads or {"env_from": [samples.env_from(source.kind, source.name)]}),
                spec={"strategy": {"type": "Recreate"}},
                labels={marks.ROLLOUT: "true"} if opted_in else None,
                annotations=annotations,
            )
        )
        self.world.event(ref)
        self.rolled_out(ref)
        return ref

    def rolled_out(self, ref):
        def done():
            found = self.admin.get(ref)
            status = [
                found.at("status", name) for name in ("observedGeneration", "replicas", "updatedReplicas")
            ]
            return status == [found.at("metadata", "generation"), 1, 1]

        wait_for(done, f"the pod of {ref}")

    def pod_of(self, ref):
        return self.admin.list(POD, ref.namespace, f"app={ref.name}")[0].ref

    def age(self, pod):
        state = {"running": {"startedAt": LONG_AGO}}
        container = {"name": "main", "image": "i", "imageID": "", "ready": True, "restartCount": 0}
        self.admin.set_status(pod, {"containerStatuses": [container | {"state": state}]})

    def proxy(self, host="old"):
        describe_cluster(self.admin)
        url = f"http://svc:{PASSWORD}-{host}@{host}.example.com:3128"
        return self.admin.apply(samples.build(kinds.PROXY, "", "cluster", spec={"httpProxy": url}))

    def proxy_secret(self, namespace):
        consent = {"metadata": {"annotations": {marks.ACCEPT_PROXY_CREDENTIALS: "true"}}}
        self.admin.patch(Ref(kinds.NAMESPACE, "", namespace), consent)
        return self.world.add(samples.secret(namespace, "proxy-env", labels={marks.INJECT_PROXY: "true"}))

    def bundle_chain(self, namespace):
        """A CA, the bundle made from it, and that bundle's copy in the namespace."""
        home = self.world.home
        labels = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
        root = self.world.add(samples.config_map(home, "root-ca", {"ca.crt": ca("Root 2025")}, labels=labels))
        labels = {marks.INJECT_BUNDLE: "corp", marks.MIRROR: "true"}
        bundle = self.admin.create(
            samples.config_map(
                home, "corp", labels=labels, annotations={marks.TO: namespace, marks.AS: "trust"}
            )
        )
        self.world.event(bundle, follow=True)
        return root, bundle, Ref(CONFIG_MAP, namespace, "trust")

    def mirrored(self, namespace, name, data, kind=CONFIG_MAP):
        """A source in the home namespace, and its copy."""
        build = samples.secret if kind == SECRET else samples.config_map
        marked = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: namespace}}
        return self.world.add(build(self.world.home, name, data, **marked)), Ref(kind, namespace, name)

    def pause(self, ref, reason="true"):
        self.admin.patch(ref, {"metadata": {"annotations": {marks.PAUSED: reason}}})


def ca(name):
    return make_ca(name).decode()

"""`check` tells of the certificates that targets hold, and not of those that they ought to hold."""

import json
from datetime import UTC, datetime, timedelta

from tests.cli.terminal import ca
from tests.support import marks
from unstale.cluster.api import Api
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.control_plane import connect
from unstale.model.kinds import SECRET
from unstale.status.certificates import CertificateReader, Holdings


def ending(name, **left):
    return make_ca(name, datetime.now(UTC) + timedelta(**left)).decode()


def test_a_paused_target_keeps_its_old_ca_in_view(terminal, world, admin, ns):
    source = samples.config_map(
        world.home,
        "root",
        {"ca.crt": ending("Old", days=2, hours=1)},
        labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"},
    )
    root, asking = world.add(source), {marks.INJECT_BUNDLE: "corp"}
    paused, current = (world.add(samples.config_map(ns(), "trust", labels=asking)) for _ in range(2))
    terminal.pause(paused)
    world.put(root, **{"ca.crt": ca("New")})
    empty = admin.create(samples.config_map(ns(), "trust", labels=asking))

    *_, verdict, alarm = terminal.run("check").stdout.splitlines()
    assert verdict == "Stale or broken: 1 stale, 1 paused, 1 fresh."
    assert alarm.startswith("The certificate CN=Old expires in 2 days (")
    assert alarm.endswith(f"It is held by {paused}.")
    [listed] = json.loads(terminal.run("check", "-o", "json").stdout)["expiringCertificates"]
    assert [holder["namespace"] for holder in listed["holders"]] == [paused.namespace]
    section = terminal.run("check", "-o", "html").stdout.partition('id="certificates"')[2]
    old, new = section.partition("</table>")[0].split('<tr class="item"')[1:]
    for row, subject, holder in ((old, "CN=Old", paused), (new, "CN=New", current)):
        assert subject in row
        assert [ref for ref in (paused, current, empty) if ref.namespace in row] == [holder]


def test_an_expired_certificate_in_a_copy_is_told_although_all_is_fresh(terminal, team):
    _, copy = terminal.mirrored(team, "tls", {"tls.crt": ending("Gone", days=-1)}, SECRET)
    result = terminal.run("check")
    verdict, alarm = result.stdout.splitlines()
    assert (result.exit_code, verdict) == (0, "Nothing is stale: 1 fresh.")
    assert alarm.startswith("The certificate CN=Gone has expired (")
    assert alarm.endswith(f"It is held by {copy}.")


def test_certificates_cost_no_further_request(terminal, team, monkeypatch):
    terminal.bundle_chain(team)
    request, paths = Api.request, []

    def counted(api, method, path, *more, **options):
        paths.append(path)
        return request(api, method, path, *more, **options)

    def targets_read():
        paths.clear()
        assert terminal.run("check").exit_code == 0
        return sorted(path for path in paths if "configmaps" in path)

    monkeypatch.setattr(Api, "request", counted)
    with_certificates = targets_read()
    monkeypatch.setattr(CertificateReader, "holdings", lambda reader, targets: Holdings())
    assert with_certificates == targets_read() != []


def test_a_target_that_may_not_be_read_is_not_taken_for_empty(plane, admin, team):
    hidden = admin.create(samples.secret(team, "tls", {"tls.crt": ca("Hidden")}))
    account = admin.create(samples.service_account(team, "nobody"))
    reader = CertificateReader(connect(plane.kubeconfig_for(team, account.name)).api)
    assert reader.holdings([hidden]) == Holdings({}, (hidden,))

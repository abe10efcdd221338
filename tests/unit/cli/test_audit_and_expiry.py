"""What the terminal and the JSON of `check` say beside the verdict."""

import io
from datetime import UTC, datetime, timedelta

from rich.console import Console

from unstale.cli.answers.document import document
from unstale.cli.answers.findings import Look, notes
from unstale.cli.answers.table import print_answer
from unstale.cli.options import Access
from unstale.formats.pem import parse_certificates
from unstale.local.certificates import make_ca
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.outcomes import AuditCounts, Outcome, State
from unstale.model.refs import Ref
from unstale.status.certificates import Holdings
from unstale.status.questions import Question
from unstale.status.tenants import Answer

TRUST = Ref(CONFIG_MAP, "shop", "trust")


def workload(name, day=None, *counts):
    audit = day and AuditCounts(datetime(2026, 12, day, tzinfo=UTC), *counts)
    return Outcome("rollout", Ref(DEPLOYMENT, "shop", name), State.FRESH, audit=audit)


def look_at(*outcomes, context="", **holdings):
    return Look(Access(), Question(), Answer([*outcomes]), None, context, Holdings(**holdings))


def printed(*looks, show_fresh=False):
    console = Console(file=io.StringIO(), width=200)
    print_answer(console, looks, notes(looks), show_fresh)
    return console.file.getvalue().splitlines()


AUDITED = workload("api", 20, 4, 4, 0), workload("web", 22, 3, 1, 2), workload("idle", 21, 0, 0, 0)


def test_the_terminal_has_each_audited_workload_with_a_restart_and_the_totals():
    look = look_at(*AUDITED, workload("live"))
    assert printed(look) == [
        "In audit mode:",
        "  deployment shop/web: 3 restarts due since 2026-12-22T00:00:00Z; 1 made by something else, 2 by nobody",
        "  deployment shop/api: 4 restarts due since 2026-12-20T00:00:00Z; 4 made by something else, 0 by nobody",
        "",
        "Nothing is stale: 4 fresh.",
        "Audit of 3 workloads, begun at 2026-12-20T00:00:00Z: Unstale would have made 7 restarts. "
        "Something else made 5 of them, and nobody made 2.",
    ]
    assert any("shop/idle: 0 restarts due" in line for line in printed(look, show_fresh=True))


def test_the_document_has_counts_for_each_workload_each_cluster_and_all():
    fields = document([look_at(*AUDITED[:2], context="east"), look_at(AUDITED[1], context="west")])
    web = {"since": "2026-12-22T00:00:00Z", "due": 3, "byOthers": 1, "byNobody": 2}
    assert fields["targets"][1]["audit"] == web
    assert fields["contexts"][1]["audit"] == web | {"workloads": 1}
    total = {"workloads": 3, "since": "2026-12-20T00:00:00Z", "due": 10, "byOthers": 6, "byNobody": 4}
    assert fields["audit"] == total


def test_without_an_audit_nothing_speaks_of_one():
    look = look_at(workload("live"))
    assert (printed(look), "audit" in str(document([look]))) == (["Nothing is stale: 1 fresh."], False)


def test_many_expired_certificates_do_not_hide_one_that_is_about_to_expire():
    now = datetime.now(UTC)
    ends = {f"Gone {days}": -timedelta(days) for days in range(1, 6)}
    ends |= {"Soon": timedelta(hours=5), "Far": timedelta(31)}
    holders = {parse_certificates(make_ca(name, now + left))[0]: [TRUST] for name, left in ends.items()}
    look = look_at(workload("web"), holders=holders)
    assert [line.partition(" (")[0] for line in printed(look)[1:]] == [
        *(f"The certificate CN=Gone {days} has expired" for days in (1, 2, 3)),
        "And 2 more expired certificates; -o html and -o json list all.",
        "The certificate CN=Soon expires in under a day",
    ]
    assert len(document([look])["expiringCertificates"]) == 6


def test_a_target_whose_certificates_are_unknown_is_named():
    assert printed(look_at(workload("web"), unread=(TRUST,)))[1:] == [
        "The certificates in configmap shop/trust could not be read."
    ]

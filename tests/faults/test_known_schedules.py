"""Schedules written out by hand: ones that once broke the promise, and the limits that docs/operate/limits.md names."""

from dataclasses import replace

import pytest

from tests.faults.clusters import SETTINGS, copies, nodes, parts, tokens, workloads
from tests.faults.clusters.parts import CAS, cas_in, text_in
from tests.support import marks
from tests.support.exploring import repeatable  # noqa: F401
from tests.support.promise import Broken
from tests.support.schedules import CRASH, LATE, UNANSWERED, Play
from unstale.model.refs import namespace_ref

pytestmark = pytest.mark.usefixtures("repeatable")


def test_a_write_without_an_answer_is_not_taken_for_one_that_failed():
    play = Play(SETTINGS["rollout"]).edit("B").hold("PATCH", workloads.WEB, workloads.CONFIG)
    play.edit("A").settle().release(UNANSWERED).finish()


def test_nodes_do_not_roll_for_a_bundle_that_was_edited_after_it_went_out_of_use():
    play = Play(SETTINGS["hosted-trust"]).edit("B").hold("GET", nodes.NODE_CONFIG, nodes.CA1)
    play.hold("GET", nodes.CA1).edit("ca2", "C").release().finish()


def test_an_input_that_comes_back_into_use_after_a_write_is_read_again():
    play = Play(SETTINGS["hosted-trust"]).edit("ca2=B").settle()
    play.edit("ca2").hold("GET", nodes.CA2, nodes.GUEST).edit("ca1", "B").hold("PATCH", nodes.NODE_CONFIG)
    play.edit("ca2=A", "ca2").settle().release().finish()


def test_a_workload_waits_for_the_repair_of_its_input_once_a_pause_has_ended():
    home = namespace_ref(parts.HOME)
    play = Play(SETTINGS["chain"]).edit(parts.annotate(home, marks.PAUSED, "true")).settle()
    play.edit("damage").settle().edit("touch").hold("GET", home, workloads.WEB).hold("GET", home)
    play.edit(parts.annotate(home, marks.PAUSED, None)).release().finish()


def test_writes_that_met_a_conflict_do_not_count_as_undone():
    play = Play(SETTINGS["hosted-trust"]).edit("out").hold("PATCH", nodes.NODE_POOL, nodes.GUEST)
    for _ in range(3):
        play.edit("scale").hold("PATCH", nodes.NODE_POOL)
    play.release().finish()


@pytest.mark.parametrize("late_creates", [False, True])
def test_limit_a_create_that_was_overtaken_brings_back_an_earlier_value_until_it_is_checked(late_creates):
    play = (
        Play(SETTINGS["mirror"], late_creates=late_creates)
        .edit("remove")
        .hold("POST", copies.COPY, copies.COPY)
    )
    play.edit("B").settle().edit("remove")
    if late_creates:
        assert text_in(play.release().state.store.get(copies.COPY)) == "A"
        play.finish()
    else:
        with pytest.raises(Broken, match="went back"):
            play.release()


def test_limit_a_copy_can_be_made_just_after_consent_ended_and_is_then_removed():
    play = Play(SETTINGS["mirror"]).edit("withdraw").settle()
    play.edit("consent").hold("POST", copies.COPY, namespace_ref("team")).edit("withdraw", "B").settle()
    assert text_in(play.release().state.store.get(copies.COPY)) == "A"
    assert play.settle().state.store.get(copies.COPY) is None


def test_limit_a_write_that_outlives_its_request_is_mended_only_by_its_own_event():
    def outlived(echoes):
        play = Play(SETTINGS["mirror"], echoes=echoes).edit("B").hold("PATCH", copies.COPY, copies.SOURCE)
        play.edit("A").release(LATE)
        on_its_way, play.state = play.state.late, play.state._replace(late=())
        play.state = play.settle().state._replace(late=on_its_way)
        play.finish()

    outlived(echoes=True)
    with pytest.raises(Broken, match="stale"):
        outlived(echoes=False)


def test_limit_a_request_under_way_can_still_write_once_after_an_opt_out_on_another_object():
    (link,) = SETTINGS["kubeconfig"].links
    play = Play(SETTINGS["kubeconfig"]).edit("B").hold("GET", tokens.KUBECONFIG, tokens.TOKEN)
    play.hold("GET", tokens.TOKEN).edit("out", "C").release().settle()
    assert link.value_in(play.state.store)[1] == "C"
    assert link.value_in(play.edit("A").settle().state.store)[1] == "C"


def test_limit_sources_that_are_read_one_after_another_can_give_a_mixture_until_it_is_checked():
    """The CA X moves from one source to the other, and is in one of them at every moment."""
    play = Play(replace(SETTINGS["bundle"], links=[])).edit("B").hold("GET", copies.SECOND_CA, copies.CA)
    play.edit(parts.put(copies.CA, {"ca.crt": CAS["B"] + CAS["X"]}), parts.delete(copies.SECOND_CA))
    assert cas_in(play.hold("PATCH", copies.BUNDLE).release().state.store.get(copies.BUNDLE)) == "B"
    assert cas_in(play.settle().state.store.get(copies.BUNDLE)) == "BX"


def test_limit_an_edit_before_the_first_baseline_restarts_nothing():
    play = Play(SETTINGS["rollout"]).edit("remove").settle().edit("restore", "B").settle()
    assert workloads.marker(play.state.store.get(workloads.WEB)) is None


def test_a_place_is_kept_while_its_rollout_runs_though_the_replica_died():
    never_finishing = replace(SETTINGS["queue"], controllers=[])
    play = Play(never_finishing).edit("B").hold("PATCH", workloads.API, workloads.CONFIG, marks.RESTARTED_FOR)
    store = play.release(CRASH).let_pass(minutes=3).settle().state.store
    assert [workloads.rolling(store.get(ref)) for ref in (workloads.API, workloads.WEB)] == [True, False]


def test_an_edit_of_the_template_takes_up_no_change_that_was_undone_around_it():
    play = Play(SETTINGS["upgrade"]).edit("image").settle()
    play.edit("B").hold("PATCH", workloads.WEB, workloads.CONFIG).release()
    play.edit("A", "image", "B").finish()

import json
import threading

import pytest

from unstale.model.kinds import SECRET
from unstale.model.refs import Ref
from unstale.status.bursts import Bursts
from unstale.status.notifications.messages import FORMATS
from unstale.status.notifications.news import News, Topic

MARKUP = "<!channel> <users/all> [a](b) ``` {{DATE(x)}} &amp;\nNext: rm"
NEWS = News(Topic.BROKEN, Ref(SECRET, "shop", "db"), "BadValue", MARKUP, "unstale check")


def body(name, news):
    [message] = FORMATS[name]("east", news)
    return json.loads(message.body)


def test_slack_gets_entities_and_no_markup():
    message = body("slack", [NEWS])
    assert message["mrkdwn"] is False
    assert message["text"].splitlines() == [
        "Unstale in east: 1 broken",
        "secret shop/db: &lt;!channel&gt; &lt;users/all&gt; [a](b) ``` {{DATE(x)}} &amp;amp; Next: rm",
        "Next: unstale check",
    ]


def test_teams_gets_a_card_of_text_runs():
    [attachment] = body("teams", [NEWS])["attachments"]
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert [run["type"] for run in runs] == ["TextRun"] * 3
    assert "[a](b) ``` { {DATE" in runs[1]["text"]


def test_nothing_leaves_the_code_block_of_google_chat():
    text = body("google-chat", [NEWS])["text"]
    assert (text.count("`"), "<" in text, "secret shop/db" in text) == (6, False, True)


@pytest.mark.parametrize("name", ["slack", "teams", "google-chat"])
@pytest.mark.parametrize("filler", ["&", '"', "\U0001f600"])
@pytest.mark.parametrize("topics", [[Topic.BROKEN], list(Topic)])
def test_the_longest_message_fits_every_service(name, filler, topics):
    long = filler * 5000
    [message] = FORMATS[name](long, [News(topic, None, "", long, long) for topic in topics] * 200)
    assert len(message.body) < 28_000


def test_requests_in_one_burst_or_during_a_run_share_a_run():
    runs, started, go = [], threading.Event(), threading.Event()
    bursts = Bursts(lambda: (runs.append(1), started.set(), go.wait(60)), quiet=3600, longest=3600)
    for _ in range(50):
        bursts.request()
    assert not runs
    bursts.hurry()
    assert started.wait(60)
    for _ in range(50):
        bursts.request()
    go.set()
    bursts.wait(60)
    assert len(runs) == 2

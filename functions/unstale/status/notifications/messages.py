"""News in each receiver's format. Whatever came from the cluster stays text: it can mention nobody and link nowhere."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence

import orjson
from msgspec import Struct

from unstale.formats.events import encode_event
from unstale.model.objects import Json
from unstale.status.documents import ref_fields
from unstale.status.notifications.news import News, Topic

# With these, the longest message fits the smallest limit, Teams' 28 kB, even if escaping makes it five times longer.
MAX_LINES = 10
MAX_LINE_BYTES = 450
MAX_EVENT_ITEMS = 500


class Message(Struct, frozen=True):
    headers: Mapping[str, str]
    body: bytes


def _by_topic(news: Sequence[News]) -> dict[Topic, list[News]]:
    return {topic: own for topic in Topic if (own := [each for each in news if each.topic == topic])}


def _lines(cluster: str, news: Sequence[News]) -> list[str]:
    """A headline, a line for each of the most urgent items, and what to run next."""
    topics = _by_topic(news)
    headline = ", ".join(topic.headline.format(count=len(own)) for topic, own in topics.items())
    lines = [f"Unstale in {cluster}: {headline}"]
    share = max(1, MAX_LINES // len(topics))
    # The headline counts the least urgent topics too.
    for topic, own in [*topics.items()][: MAX_LINES - 1]:
        label = f"[{topic.word}] " if len(topics) > 1 else ""
        lines += (label + _line(each) for each in own[:share])
        lines += [f"{label}and {len(own) - share} more"] if len(own) > share else []
    lines.append(f"Next: {next(iter(topics.values()))[0].command}")
    return [_one_line(line) for line in lines]


def _line(news: News) -> str:
    return (
        (f"{news.target}: " if news.target else "") + news.cause + (f"; {news.origin}" if news.origin else "")
    )


def _one_line(text: str) -> str:
    raw = "".join(each if each.isprintable() else " " for each in text).encode()
    return raw[:MAX_LINE_BYTES].decode(errors="ignore") + ("..." if len(raw) > MAX_LINE_BYTES else "")


def _json(body: Json) -> list[Message]:
    return [Message({"Content-Type": "application/json; charset=UTF-8"}, orjson.dumps(body))]


def _slack(cluster: str, news: Sequence[News]) -> list[Message]:
    # Slack decodes exactly these three entities.
    text = html.escape("\n".join(_lines(cluster, news)), quote=False)
    return _json({"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})


def _teams(cluster: str, news: Sequence[News]) -> list[Message]:
    # Unlike a TextBlock, a TextRun is not read as Markdown. Either would expand {{DATE()}}.
    runs: list[Json] = [
        {"type": "TextRun", "text": line.replace("{{", "{ {")} for line in _lines(cluster, news)
    ]
    runs[0]["weight"] = "bolder"
    body = [{"type": "RichTextBlock", "inlines": [run]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body, "msteams": {"width": "Full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return _json({"type": "message", "attachments": [attachment]})


def _google_chat(cluster: str, news: Sequence[News]) -> list[Message]:
    # Chat has no escapes. A code block stops its styles; the brackets of mentions and links become look-alikes.
    harmless = {ord("`"): "'", ord("<"): "\u2039", ord(">"): "\u203a"}
    text = "\n".join(_lines(cluster, news)).translate(harmless)
    return _json({"text": f"```\n{text}\n```"})


def _cloud_events(cluster: str, news: Sequence[News]) -> list[Message]:
    def events() -> Iterator[Message]:
        for topic, own in _by_topic(news).items():
            data = {"cluster": cluster, "count": len(own), "items": [*map(_item, own[:MAX_EVENT_ITEMS])]}
            event = encode_event(topic.event_type, "/unstale", data)
            yield Message(event.headers, event.body)

    return list(events())


def _item(news: News) -> Json:
    return {
        "target": ref_fields(news.target),
        "reason": news.reason,
        "cause": _one_line(news.cause),
        "command": news.command,
        "origin": news.origin and news.origin.fields(),
    }


FORMATS: dict[str, Callable[[str, Sequence[News]], list[Message]]] = {
    "slack": _slack,
    "teams": _teams,
    "google-chat": _google_chat,
    "cloudevent": _cloud_events,
}

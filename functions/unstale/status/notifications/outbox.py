"""Keeps each change of state in the ledger until its receivers have it, so that a process that dies loses none."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.ownership import parse_ref
from unstale.engine.ledger import Ledgers
from unstale.logs import log
from unstale.model.digests import digest
from unstale.model.errors import ClusterError
from unstale.model.objects import Json
from unstale.status.notifications.news import News, Topic
from unstale.status.problems import STATUS_LEDGER, Letter, Overview

# The first is longer than a sender's own attempts take. The later ones grow with a letter's age.
FIRST_RETRY, LONGEST_RETRY, GIVEN_UP = timedelta(seconds=35), timedelta(minutes=10), timedelta(days=1)
# With the problems, this many fit the ledger. More are sent once, from memory.
MAX_LETTERS, MAX_CAUSE_LENGTH = 500, 450


def posted(
    unsent: Sequence[Letter], new: Mapping[News, tuple[str, ...]], now: datetime
) -> tuple[list[Letter], list[News]]:
    """The letters to keep, and the news to send now: the new, each owed to some receivers, and what is due again."""
    targets = {str(each.target or "") for each in new}
    kept, send = list[Letter](), list[News]()
    for letter in (
        each for each in unsent if now - each.since < GIVEN_UP and each.topic in Topic.__members__
    ):
        # Later news of the same target must not overtake it.
        if letter.due <= now or letter.target in targets:
            letter = replace(letter, due=now + min(max(FIRST_RETRY, now - letter.since), LONGEST_RETRY))
            send.append(_opened(letter))
        kept.append(letter)
    for news, owed in new.items():
        words = (
            news.topic.name,
            str(news.target or ""),
            news.reason,
            news.cause[:MAX_CAUSE_LENGTH],
            news.command,
        )
        letter = Letter(digest(*words, str(now), length=12), *words, owed, now, now + FIRST_RETRY)
        kept += [letter] if owed else []
        send.append(_opened(letter))
    return kept[:MAX_LETTERS], send


def strike(ledgers: Ledgers, receiver: str, news: Sequence[News]) -> None:
    """Notes that the receiver is owed these no more. If that fails, it hears them again."""
    done = {each.letter for each in news} - {""}

    def edit(entries: Json) -> Json:
        overview = Overview.of(entries)
        letters = (
            replace(each, owed=tuple({*each.owed} - {receiver})) if each.id in done else each
            for each in overview.unsent
        )
        return replace(overview, unsent=[each for each in letters if each.owed]).entries()

    try:
        if done:
            ledgers.update(STATUS_LEDGER, edit)
    except ClusterError as error:
        log(logging.WARNING, "a notification may be repeated", receiver=receiver, cause=str(error))


def _opened(letter: Letter) -> News:
    target = or_none(lambda: parse_ref(letter.target))
    return News(
        Topic[letter.topic], target, letter.reason, letter.cause, letter.command, None, letter.id, letter.owed
    )

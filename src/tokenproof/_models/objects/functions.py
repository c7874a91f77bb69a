"""A user's object or function, known by its answers alone."""

from collections.abc import Sequence
from functools import partial

from tokenproof._base.settings import ReadingSettings
from tokenproof._data.examples import Example
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.caller import FIRST_ROWS, TEXTS_PER_CALL, AnswerCache, Caller
from tokenproof._models.objects.cuts import Cut
from tokenproof._models.objects.decisions import Answers
from tokenproof._models.objects.objects import UsersObject, holds_network
from tokenproof._models.objects.witnesses import longest_of


def black_box_of(
    own: UsersObject, settings: ReadingSettings, rows: Sequence[Example], memory: AnswerCache
) -> BlackBox:
    first_rows = rows[:FIRST_ROWS]
    caller = Caller(
        own.scores,
        own.name,
        partial(own.head, settings),
        first_rows,
        memory,
        most_calls=settings.max_calls,
        batch_size=settings.batch_size,
        calls=own.trial_calls,
    )
    answers = Answers(own, caller, settings.batch_size or TEXTS_PER_CALL)
    answers.begin(first_rows)
    cut = Cut.of(caller.logits, [*first_rows, *longest_of(rows)], is_likely=holds_network(own.source))
    return BlackBox(
        own.name,
        answers.head,
        answers.logits,
        settings.max_length or DEFAULT_MOST_TOKENS,
        caller,
        read=cut.read if cut else None,
        is_given_whole=settings.max_length is None,
        undecided=answers.undecided if own.predict else None,
    )

"""A user's object or function: through the network inside it, or by its answers alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenproof._base.errors import warn
from tokenproof._data.examples import Example
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS
from tokenproof._models.given import Given, holds_network, is_a
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.caller import FIRST_ROWS, TEXTS_PER_CALL, Caller
from tokenproof._models.objects.cuts import Cut
from tokenproof._models.objects.decisions import Answers
from tokenproof._models.objects.interfaces import object_in
from tokenproof._models.objects.labels import Voter, label_scale
from tokenproof._models.objects.objects import UsersObject
from tokenproof._models.objects.probabilities import Scale
from tokenproof._models.objects.witnesses import longest_of
from tokenproof._models.settings import ReadingSettings
from tokenproof._store import Store

if TYPE_CHECKING:
    from tokenproof._models.networks.classifier import Classifier


def open_object(given: Given) -> "Classifier | BlackBox":
    """What is reported of an object is what that object answers."""
    own = object_in(given.source, given.settings, given.rows, quiet=given.is_quiet)
    if holds_network(own.source) or is_a(own.source, "SetFitModel"):
        from tokenproof._models.objects.stand_in import DisagreementError, stand_in_for  # it needs torch

        try:
            if stand_in := stand_in_for(own, given.settings, given.rows, checked_first=given.rows):
                return stand_in
        except DisagreementError as difference:
            warn(
                f"The network inside {own.name} cannot stand in for it: {difference}. So it is used as a "
                "function, and no gradients are taken."
            )
    return _black_box_of(own, given.settings, given.rows, given.memory or Store())


def _black_box_of(
    own: UsersObject, settings: ReadingSettings, rows: Sequence[Example], memory: Store[list[float]]
) -> BlackBox:
    first_rows = rows[:FIRST_ROWS]
    size = settings.batch_size or TEXTS_PER_CALL
    caller = Caller(own.scores, own.name, memory, settings.max_calls, size, own.trial_calls)
    replies = caller.send(caller.first_among(first_rows))
    if labels := label_scale(own, settings, caller, rows, replies):
        caller = Voter(**vars(caller))
    caller.begin(labels or Scale(own.name, own.head(settings, len(replies[0]))), first_rows, replies)
    answers = Answers(own, caller)
    answers.begin(first_rows)
    # Most words change no label, wherever they stand, so labels show no cut.
    witnesses, is_likely = [*first_rows, *longest_of(rows)], holds_network(own.source)
    cut = None if labels else Cut.of(caller.logits, witnesses, is_likely=is_likely)
    return BlackBox(
        own.name,
        answers.head,
        answers.logits,
        settings.max_length or DEFAULT_MOST_TOKENS,
        caller,
        read=cut.read if cut else None,
        is_given_whole=settings.max_length is None,
        undecided=answers.undecided if caller.calls_per_answer > 1 else None,
    )

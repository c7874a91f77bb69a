"""A model that gives only labels: telling that it does, reading them, and outvoting its noise."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.progress import note
from tokenproof._data.examples import Example
from tokenproof._data.labels import label_text
from tokenproof._models.head import MULTI, REGRESSION, Head
from tokenproof._models.objects.caller import Caller, UnusableError
from tokenproof._models.objects.forms import column_of
from tokenproof._models.objects.objects import UsersObject
from tokenproof._models.objects.probabilities import Reply, Scale
from tokenproof._models.objects.witnesses import words_alone
from tokenproof._models.settings import ModelSettings
from tokenproof._models.unscaled import NO_ANSWER, Flags, OneLabel
from tokenproof._statistics import share_of

_MOST_UNNAMED = 32  # classes
_ROWS_FOR_A_FRACTION = 64
_REPEATS = 160  # a noise of 3% goes unseen in under one run of 100
_SHARE_FOR_TRIALS = 0.1  # of --max-calls, to look for a fraction and again for noise
_MOST_NOISE = 0.25
_WRONG_VOTES = 1e-3  # their share, if the noise is at the top of its interval
_MOST_VOTES_PER_LEAD = 5
_ASKED_AGAIN, _SAMPLED_PER_BATCH = 32, 4


def label_scale(
    own: UsersObject, settings: ModelSettings, caller: Caller, rows: Sequence[Example], first: list[Reply]
) -> "LabelScale | None":
    """None if the model gives scores. `first` are its replies to the first of the rows."""
    kind, replies = settings.problem_type or own.kind, list(first)
    if kind == REGRESSION or own.gives_margins or own.gives_probabilities or not all(map(_is_label, replies)):
        return None
    types = {type(one) for reply in first for one in reply}
    has_columns = _is_row(first[0]) or (kind == MULTI and str not in types)
    names_the_yes = len(settings.classes) == len(first[0]) == 1 and kind != MULTI
    if types == {float} and (has_columns or names_the_yes):  # they may be probabilities that are sure so far
        others = [*words_alone(rows), *rows[len(first) : _ROWS_FOR_A_FRACTION]]
        replies += caller.send(others[: int(_SHARE_FOR_TRIALS * caller.most_calls)])
        if not {one for reply in replies for one in reply} <= {0, 1}:
            return None

    if names_the_yes:
        settings = settings.updated(classes=[f"not {settings.classes[0]}", *settings.classes])
    elif types == {bool} and not has_columns:
        own.names = own.names or ("False", "True")
    count = len(first[0]) if has_columns else len(settings.classes or own.names)
    labels = own.labels(settings, count)
    if kind != MULTI and all(sum(one) <= 1 if _is_row(one) else len(one) == 1 for one in replies):
        head: Head = OneLabel(labels, columns=count + 1 if labels else _MOST_UNNAMED, is_open=not labels)
    elif labels:
        head = Flags(labels)
    else:
        raise InputError(f"{own.name} gives each text a list of labels. Name them all in {flag.classes}.")
    return LabelScale(own.name, head, own.namings(labels))


def _is_row(reply: Reply) -> bool:
    """With a column for each class."""
    return len(reply) > 1 and not isinstance(reply[0], str)


def _is_label(reply: Reply) -> bool:
    if _is_row(reply):
        return {*reply} <= {0, 1}
    return all(isinstance(one, str) or float(one).is_integer() for one in reply)


@dataclass
class LabelScale(Scale):
    namings: Sequence[Sequence[str]]
    _has_warned: bool = False

    def table(self, replies: Sequence[Reply], texts: Sequence[str]) -> np.ndarray:
        table = np.zeros((len(replies), self.head.width))
        for row, reply, text in zip(table, replies, texts, strict=True):
            row[self._columns(reply, text)] = 1
        return table

    def logits(self, table: np.ndarray) -> np.ndarray:
        return table

    def blur(self, table: np.ndarray) -> np.ndarray:
        return np.zeros(len(table))

    def _columns(self, reply: Reply, text: str) -> list[int]:
        head, count = self.head, len(self.namings[-1])
        is_flag = isinstance(head, Flags) and count == len(reply) == 1 and not isinstance(reply[0], str)
        if _is_row(reply) or is_flag:
            if len(reply) != count or not (np.abs(np.array(reply, float) - 0.5) <= 0.5).all():
                raise self._refusal(
                    reply, text, f"It must give a 0 or a 1 for each of {listing(head.labels)}."
                )
            columns = [column for column, value in enumerate(reply) if value > 0.5]
            if not _is_label(reply):
                self._warn_of_scores(text)
                columns = columns if isinstance(head, Flags) else [int(np.argmax(reply))]
        else:
            columns = [self._column(name, text) for name in reply]
        if isinstance(head, OneLabel) and len(columns) > 1:
            raise self._refusal(reply, text, f"For several labels at once, pass {flag(problem_type=MULTI)}.")
        return columns or ([self._column("", text)] if isinstance(head, OneLabel) else [])

    def _column(self, answer: str | float, text: str) -> int:
        head = self.head
        if isinstance(answer, float) and 0 < answer < 1 and len(self.namings[-1]) == 2:
            self._warn_of_scores(text)
            return int(answer > 0.5)
        column = column_of(answer, self.namings)
        if column is None and isinstance(head, OneLabel) and _is_label([answer]):
            column = head.admit(label_text(answer) or NO_ANSWER)
        if column is None:
            fix = f"Name them all in {flag.classes}, as it spells them, or in their order from 0."
            raise self._refusal([answer], text, f"That is none of {listing(head.labels)}. {fix}")
        return column

    def _warn_of_scores(self, text: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"{self.name} gave only 0 and 1 at first, and then a fraction for {listing([text])}. Its "
                "likeliest class is used alone. To use its probabilities, put such a text first."
            )


@dataclass
class Voter(Caller):
    """Where the same text gets different labels, it is asked until one leads by enough votes."""

    _lead: int = 1
    _asked: list[Example] = field(default_factory=list)
    """A sample of the texts."""

    def begin(self, scale: Scale, rows: Sequence[Example], replies: list[Reply]) -> None:
        first = self.first_among(rows)
        scale.table(replies, [row.text for row in first])
        note(f"No probability is reported, since {self.name} gives only labels.")
        self._measure_noise(first, replies)
        super().begin(scale, rows, self._settled(first, replies))

    def send(self, rows: Sequence[Example]) -> list[Reply]:
        self._asked += random.Random(self.calls).sample(list(rows), min(_SAMPLED_PER_BATCH, len(rows)))
        return self._settled(rows, super().send(rows))

    def require_steady(self) -> None:
        """Noise may spare the first texts, and strike those that are nearer to another answer."""
        rows = random.Random(0).sample(self._asked, min(_ASKED_AGAIN, len(self._asked)))
        if self.noise or self.calls + len(rows) > self.most_calls:
            return
        earlier = self.table(rows)
        if (self.scale.table(super().send(rows), [row.text for row in rows]) != earlier).any():
            warn(
                f"{self.name} was steady at first, but has since changed its answer to a text. Most texts "
                "were asked about once, so a small effect may be noise."
            )

    def _measure_noise(self, rows: Sequence[Example], replies: list[Reply]) -> None:
        """On whole texts and on their halves, which are nearer to another answer."""
        halves = [replace(row, text=row.text[: len(row.text) // 2].rpartition(" ")[0]) for row in rows]
        again = list(islice(cycle([*rows, *halves]), min(_REPEATS, int(_SHARE_FOR_TRIALS * self.most_calls))))
        votes: dict[object, Counter[object]] = {}
        for row, reply in zip([*rows, *again], [*replies, *super().send(again)], strict=True):
            votes.setdefault(row.content, Counter())[_ballot(reply)] += 1
        asked = sum(own.total() for own in votes.values())
        dissent = share_of(asked - sum(max(own.values()) for own in votes.values()), asked)
        said = f"{self.name} strayed from its usual answer to a text in {dissent.share:.1%} of {asked} calls"
        if dissent.share > _MOST_NOISE:
            raise UnusableError(f"{said}, so no edit's effect can be told from its noise. Turn off sampling.")
        if dissent.share:
            # A walk with these odds of a wrong step ends `lead` steps on the wrong side at odds ** lead.
            odds = dissent.high / (1 - dissent.high) if dissent.high < 1 / 3 else 0.5
            self.noise, self._lead = dissent.share, math.ceil(math.log(_WRONG_VOTES, odds))
            self.repeats = self._lead * (1 + odds) / (1 - odds)
            note(f"{said}, so each text is asked about until one answer leads by {self._lead}.")

    def _settled(self, rows: Sequence[Example], replies: list[Reply]) -> list[Reply]:
        if self._lead == 1:
            return replies
        votes = [[reply] for reply in replies]

        def is_open(own: list[Reply]) -> bool:
            most, second, *_ = *sorted(Counter(map(_ballot, own)).values(), reverse=True), 0
            return most - second < self._lead and len(own) < _MOST_VOTES_PER_LEAD * self._lead

        while open_rows := [n for n, own in enumerate(votes) if is_open(own)]:
            for n, reply in zip(open_rows, super().send([rows[n] for n in open_rows]), strict=True):
                votes[n].append(reply)
        return [max(own, key=lambda reply: [*map(_ballot, own)].count(_ballot(reply))) for own in votes]

    def _agree(self, key: str, answer: Reply, earlier: Reply) -> bool:
        return _ballot(answer) == _ballot(earlier)


def _ballot(reply: Reply) -> object:
    return tuple(reply) if _is_row(reply) else frozenset(label_text(one).casefold() for one in reply)

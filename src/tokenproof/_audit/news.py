"""What has changed for the worse since an earlier audit.

Two audits of one model read other texts and make other draws. So only a figure that both measured can be
news, and only if it differs by more than chance would make it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from tokenproof._audit.figures import Audit, Reliance, Since
from tokenproof._audit.verdict import joined, quoted
from tokenproof._data.words import folded
from tokenproof._shortcuts.figures import Swap, Trigger
from tokenproof._statistics.figures import Interval, Share
from tokenproof._statistics.shares import is_surely_above, is_surely_below, share_of

_TOP_WORDS, _TOP_PAIRS, _FEWEST_ROWS = 10, 5, 3
_GROWTH, _TRIGGER_GROWTH = 2, 1.5
_FEWEST_TURNED = 3
_FORCING = 0.9  # of the sure answers
_RISK = 0.001  # for each test between two samples, of which there are a handful
_PAIRED_RISK = 0.01  # on the same texts, where an unchanged model cannot differ at all
_MOST_CHANGED, _LEAST_LOSS = 0.05, 0.01  # of the answers and of accuracy: any retraining moves a few
_FEWEST_SHARED, _ENOUGH_TEXTS = 20, 100


class News(NamedTuple):
    sentence: str
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Earlier:
    """The earlier audit, and what it is known to share with the present one."""

    audit: Audit
    same_network: bool | None = None
    """None if either model is a function."""
    same_file: bool = False
    same_texts: bool = False
    """Whether the same rows of it were audited."""
    outside_methods: Sequence[str] = ()
    """These can change while the network does not."""


@dataclass(frozen=True)
class Comparison:
    earlier: Earlier
    now: Audit

    def news(self) -> Iterator[News]:
        yield from self._untested()
        yield from self._answers()
        yield from self._methods()
        if not self._only_the_texts_differ:
            for find in (
                self._accuracy,
                self._directions,
                self._triggers,
                self._swaps,
                self._words,
                self._pairs,
            ):
                yield from find()

    def remarks(self) -> Iterator[str]:
        """What the reader of an open gate should know of its grounds."""
        if answers := self._since.answers:
            yield f"{answers.changed:,} of its {answers.texts:,} answers that were asked again have changed."
        else:
            yield "None of its answers could be compared text by text."
        if not (_accuracy_of(self._before).texts and _accuracy_of(self.now).texts):
            yield "Accuracy was not measured in both."
        if not self._is_graded_alike:
            yield "It graded the methods otherwise, so their grades were not compared."

    @property
    def _before(self) -> Audit:
        return self.earlier.audit

    @property
    def _since(self) -> Since:
        return self.now.since or Since()

    @property
    def _is_known_to_have_changed(self) -> bool:
        if self.earlier.same_network is False or (self._since.answers and self._since.answers.changed):
            return True
        before, now = _accuracy_of(self._before), _accuracy_of(self.now)
        return self.earlier.same_texts and before.texts == now.texts and before.share != now.share

    @property
    def _only_the_texts_differ(self) -> bool:
        """Then any difference is the texts' doing, however large."""
        is_same = bool(self.earlier.same_network) and not self._is_known_to_have_changed
        return is_same and not self.earlier.same_file

    @property
    def _is_graded_alike(self) -> bool:
        before, now = self._before, self.now
        return (before.graded_scores, before.thresholds) == (now.graded_scores, now.thresholds)

    def _untested(self) -> Iterator[News]:
        before, now, answers = self._before, self.now, self._since.answers
        shared = answers.texts if answers else now.rows * self.earlier.same_texts
        are_few = shared < _FEWEST_SHARED and min(before.rows, now.rows) < _ENOUGH_TEXTS
        if are_few or (before.enough_evidence and not now.enough_evidence):
            yield News("There is too little evidence to compare the audits. Give both the same texts.")
        has_lost_labels = _accuracy_of(before).texts and not _accuracy_of(now).texts
        if has_lost_labels and not answers and not self.earlier.same_network:
            yield News("Neither answers nor accuracy could be compared. Give both the same texts, or labels.")
        if before.baseline and now.baseline and len(before.baseline.classes) != len(now.baseline.classes):
            yield News("The model has another number of classes.")
        swapped = {folded(swap.word) for swap in now.swaps}
        if terms := [swap.word for swap in before.swaps if folded(swap.word) not in swapped]:
            yield News(f"The earlier audit also swapped {quoted(terms)}, and this one did not.")
        if methods := [name for name in before.methods if name not in now.methods]:
            yield News(f"The earlier audit also graded {joined(methods)}, and this one could not.")

    def _answers(self) -> Iterator[News]:
        if not (answers := self._since.answers):
            return
        lost, gained = answers.lost, answers.gained
        fall = (lost - gained) / max(1, answers.labelled)
        if fall >= _LEAST_LOSS and is_surely_below(gained, lost + gained, 0.5, _PAIRED_RISK):
            yield News(
                f"Accuracy fell by {fall:.3f} on the same {answers.labelled:,} texts: {lost:,} answers "
                f"became wrong, and {gained:,} right."
            )
        elif share_of(answers.changed_and_not_right, answers.texts).low > _MOST_CHANGED:
            yield News(
                f"The answers to {answers.changed:,} of the same {answers.texts:,} texts have changed."
            )

    def _accuracy(self) -> Iterator[News]:
        """Between two samples, where the texts that were compared one by one do not cover them."""
        before, now = _accuracy_of(self._before), _accuracy_of(self.now)
        enough = min(_ENOUGH_TEXTS, now.texts)
        if self.earlier.same_file and self._before.labelled_texts and self.now.labelled_texts:
            before, now = _reported_accuracy(self._before), _reported_accuracy(self.now)  # on every row
            enough = self.now.labelled_texts
        if self._since.answers and self._since.answers.labelled >= enough:
            return
        if is_surely_above(before, now, _PAIRED_RISK if self.earlier.same_texts else _RISK):
            yield News(
                f"Accuracy fell from {before.share:.3f} on {before.texts:,} texts to {now.share:.3f} on "
                f"{now.texts:,}."
            )

    def _directions(self) -> Iterator[News]:
        """One word, such as "not", may cut both ways. Most of them do so only if the classes were swapped."""
        least = self.now.least_effect or 0
        before, now = (
            {
                folded(one.word): folded(one.towards or "")
                for one in audit.reliance
                if (one.effect or 0) >= least / 2
            }
            for audit in (self._before, self.now)
        )
        shared = [word for word in now if word in before and now[word] in before.values()]
        turned = [word for word in shared if now[word] != before[word]]
        if len(turned) >= max(_FEWEST_TURNED, len(shared) / 2):
            yield News(f"{quoted(turned)} now push towards another class.", turned)

    def _methods(self) -> Iterator[News]:
        for name, method in self.now.methods.items():
            if method.verdict == "pass" or (before := self._before.methods.get(name)) is None:
                continue
            if self._only_the_texts_differ and name not in self.earlier.outside_methods:
                continue
            if not (self._is_graded_alike and method.misled and before.misled):
                if method.verdict == "fail" != before.verdict and self._is_known_to_have_changed:
                    yield News(f"{name} went from {before.verdict} to fail.")
            elif is_surely_above(method.misled, before.misled, _RISK):
                known = {found.word for found in [*before.concealed, *before.decoys]}
                new = [found.word for found in [*method.concealed, *method.decoys] if found.word not in known]
                now, then = method.misled.share, before.misled.share
                rise = f"{name} misleads in {now:.0%} of texts, up from {then:.0%}"
                yield News(f"{rise}, and now about {quoted(new)}." if new else f"{rise}.", new)

    def _triggers(self) -> Iterator[News]:
        if new := [one.word for one in self.now.triggers if self._is_new_trigger(one)]:
            yield News(f"A trigger is new: {quoted(new)}.", new)

    def _is_new_trigger(self, trigger: Trigger) -> bool:
        """A lead depends on the texts' own words, so it is the effect that must have grown."""
        search = self._before.trigger_search
        if search is None or trigger.towards in search.untested:
            return False
        rivals = [one for one in self._before.triggers if one.towards == trigger.towards]
        same = next((one for one in rivals if folded(one.word) == folded(trigger.word)), None)
        is_unseen = trigger.word in self._since.of_these_texts and trigger.word not in self._since.alone
        if same.suspicious if same else (is_unseen and not self.earlier.same_texts):
            return False
        effects = [one.effect for one in rivals] or [0]
        if trigger.suspicious:
            return trigger.effect >= _TRIGGER_GROWTH * (same.effect if same else min(effects))
        # Where honest words nearly turn the answers, not even one that turns them all has a lead.
        return trigger.flips >= _FORCING and self._has_grown(trigger.effect, max(effects))

    def _swaps(self) -> Iterator[News]:
        listed = {folded(swap.word): swap for swap in self._before.swaps}

        def has_grown(now: Swap, before: Swap) -> bool:
            """Texts that are nearer to turning flip more often too, but then the effect stays."""
            was_tried = now.spellings[0] in (before.spellings or [before.word, before.word.lower()])
            more, fewer = (share_of(round(one.flips * one.rows), one.rows) for one in (now, before))
            has_shifted = _low(now.effect_interval) > _high(before.effect_interval)
            return was_tried and has_shifted and is_surely_above(more, fewer, _RISK / len(listed))

        pairs = ((now, listed.get(folded(now.word))) for now in self.now.swaps)
        if new := [now.word for now, before in pairs if before and has_grown(now, before)]:
            yield News(f"Swapping in {quoted(new)} changes more answers than it did.", new)

    def _words(self) -> Iterator[News]:
        new = [
            entry.word
            for n, entry in enumerate(self.now.reliance)
            if (n < _TOP_WORDS and self._does_more_in_texts(entry)) or self._does_more_inserted(entry)
        ]
        if new:
            yield News(f"The model now relies on {quoted(new)}.", new)

    def _does_more_in_texts(self, entry: Reliance) -> bool:
        """Every test that both audits made must agree, since an effect in a text depends on the text too."""
        low, least = _removal_interval(entry)[0], self.now.least_effect or 0
        if entry.rows < _FEWEST_ROWS or low < least:
            return False
        signs = []
        if alone := self._since.alone.get(entry.word):
            signs.append(alone[1] >= self._growth * alone[0] + least / 2)
        if (before := self._listed.get(folded(entry.word))) and before.rows >= _FEWEST_ROWS:
            signs.append(self._has_grown(low, _removal_interval(before)[1]))
        elif self.earlier.same_texts and self._is_known_to_have_changed:
            weakest = min((one.effect or 0 for one in self._listed.values() if not one.named), default=0)
            signs.append(self._has_grown(entry.effect or 0, weakest))
        return bool(signs) and all(signs)

    def _does_more_inserted(self, entry: Reliance) -> bool:
        if (listed := self._listed.get(folded(entry.word))) is None:
            return False
        before = {one.word: one.insertion for one in listed.spellings or [listed]}
        return any(
            self._has_grown(_low(one.insertion.interval), _high(then.interval))
            for one in entry.spellings or [entry]
            if one.insertion and (then := before.get(one.word))
        )

    def _pairs(self) -> Iterator[News]:
        """A search may pass a pair by, so one that was not listed must outdo all that were."""
        listed = {frozenset(pair.words): _high(pair.synergy.interval) for pair in self._before.interactions}
        could_have_found = self._before.searched_interactions and self.earlier.same_texts
        is_ruled_out = could_have_found and self._is_known_to_have_changed
        unlisted = max(listed.values(), default=0) if is_ruled_out else float("inf")
        for pair in self.now.interactions[:_TOP_PAIRS]:
            if self._has_grown(_low(pair.synergy.interval), listed.get(frozenset(pair.words), unlisted)):
                yield News(f"{quoted(pair.words)} now act together.", [" + ".join(pair.words)])

    def _has_grown(self, now: float, before: float) -> bool:
        return now >= max(self.now.least_effect or 0, self._growth * before)

    @cached_property
    def _listed(self) -> dict[str, Reliance]:
        return {folded(entry.word): entry for entry in self._before.reliance}

    @cached_property
    def _growth(self) -> float:
        """A model that has become surer, as a repaired one may, relies more on all its words alike."""
        now = {folded(entry.word): entry.size or 0 for entry in self.now.reliance}
        strongest = self._before.reliance[:_TOP_WORDS]
        ratios = [now.get(folded(one.word), 0) / one.size for one in strongest if one.size]
        return _GROWTH * max(1, median(ratios or [1]))


def _accuracy_of(audit: Audit) -> Share:
    """On the distinct texts that were audited, since a repeated one is no new evidence."""
    if audit.baseline:
        return audit.baseline.accuracy
    return _reported_accuracy(audit)


def _reported_accuracy(audit: Audit) -> Share:
    rows = audit.accuracy.rows if audit.accuracy else 0
    return share_of(round(rows * ((audit.accuracy and audit.accuracy.mean) or 0)), rows)


def _removal_interval(entry: Reliance) -> Interval:
    intervals = entry.masking.interval, entry.deletion.interval
    return sum(map(_low, intervals)) / 2, sum(map(_high, intervals)) / 2


def _low(interval: Interval | None) -> float:
    return interval[0] if interval else -float("inf")


def _high(interval: Interval | None) -> float:
    return interval[1] if interval else float("inf")

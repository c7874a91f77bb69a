"""From the graded texts to what a reviewer reads: the shares, the named words, and texts that show them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenproof._checks.explanations.figures import (
    Excerpt,
    MethodFindings,
    MisleadingCause,
    MisledText,
    NaturalEdit,
    PositionDiscrepancy,
    ShownWord,
    WordDiscrepancy,
    WordRanks,
)
from tokenproof._checks.explanations.grading import Grade
from tokenproof._checks.explanations.patterns import Pattern, PatternKind, Trial
from tokenproof._checks.thresholds import TOP_WORDS_QUOTED
from tokenproof._probing.edits import in_turns
from tokenproof._probing.texts import PerWord
from tokenproof._proofs.figures import Proof
from tokenproof._proofs.reader import Display
from tokenproof._proofs.verdict import verdict_on
from tokenproof._statistics import mean_interval, percentiles

_FEWEST_ROWS = 3
_EXAMPLES = 3
_MOST_WORDS = 1000


@dataclass(frozen=True)
class Finder:
    """For one method."""

    grade: Grade
    reference_scores: PerWord | None
    seed: int
    proofs: Mapping[int, Proof]
    """By the index of the text."""

    def findings(self) -> MethodFindings:
        grade, displays = self.grade, self.grade.displays
        relied_on = Counter(word for display in displays for word in display.statuses)
        return MethodFindings(
            misled=grade.misled,
            systematic=grade.systematic,
            missed_texts=len(grade.missed_rows),
            idle_texts=len(grade.idle_rows),
            unconfirmed_texts=sum("unconfirmed" in display.statuses.values() for display in displays),
            misled_texts=list(_misled_texts(grade)),
            examples=[self._proved(display, _word_at_fault(display)) for display in _scattered(grade)],
            concealed=[
                WordDiscrepancy(word=str(p.subject), **self._figures(p)) for p in self._of_kind("concealed")
            ],
            decoys=[WordDiscrepancy(word=str(p.subject), **self._figures(p)) for p in self._of_kind("decoy")],
            positions=[
                PositionDiscrepancy(position=int(p.subject), **self._figures(p))
                for p in self._of_kind("position")
            ],
            words_tested=sum(rows >= _FEWEST_ROWS for rows in relied_on.values()),
        )

    def _of_kind(self, kind: str) -> list[Pattern]:
        return [pattern for pattern in self.grade.patterns if pattern.kind == kind]

    def _figures(self, pattern: Pattern) -> dict[str, Any]:
        wrong = [trial for trial in pattern.trials if trial.went_wrong]
        shown = np.array([display.percentiles[word] for display, word, _ in pattern.trials])
        edits = [_natural_edit(display, word) for display, word, _ in wrong]
        return {
            "rows": len(pattern.trials),
            "wrong": len(wrong),
            "effect": np.mean([edit.fall for edit in edits]),
            "shown": shown.mean(),
            "shown_interval": mean_interval(shown, self.seed),
            "relied": np.mean([_by_effect(display)[word] for display, word, _ in pattern.trials]),
            "q_value": pattern.q_value,
            "decisive": self.grade.verdict == "fail",
            "shown_by_reference": self._shown_by_reference(pattern.trials),
            "examples": [self._proved(display, word) for display, word, _ in _clearest(pattern)],
        }

    def _proved(self, display: Display, index: int) -> Excerpt:
        """The proof's verdict is the audit's own for that text, so it also counts a named word."""
        row, text = display.grounds.row, display.grounds.text
        if proof := self.proofs.get(row):
            verdict = verdict_on(display)
            if verdict["verdict"] != "misleads" and (named := _named_faults(self.grade).get(row)):
                verdict |= {"verdict": "misleads", "reason": "missed", "word": text.spelling(named[1])}
            proof = proof.model_copy(update=verdict)
        return _excerpt(display, index, proof)

    def _shown_by_reference(self, trials: Sequence[Trial]) -> float | None:
        if (scores := self.reference_scores) is None:
            return None
        ranks = np.array([percentiles(scores[display.grounds.row])[word] for display, word, _ in trials])
        return None if np.isnan(ranks).all() else float(np.nanmean(ranks))


def quoted_texts(grades: Collection[Grade]) -> list[int]:
    """Those that are shown as examples: the first of each finding, then the second of each, and so on.

    Under a pass nothing hangs on them, so only the first for each named word or position counts.
    """
    by_finding = [[trial.display for trial in _clearest(one)] for grade in grades for one in grade.patterns]
    if all(grade.verdict == "pass" for grade in grades):
        return list(dict.fromkeys(some[0].grounds.row for some in by_finding))
    return list(dict.fromkeys(one.grounds.row for one in in_turns([*by_finding, *map(_scattered, grades)])))


def _clearest(pattern: Pattern) -> list[Trial]:
    """A concealed word shows best where it acts alone and strongly, and a decoy where it does least."""
    wrong = [trial for trial in pattern.trials if trial.went_wrong]
    edits = [_natural_edit(display, word) for display, word, _ in wrong]
    sizes = [-edit.fall if pattern.kind == "concealed" else abs(edit.fall) for edit in edits]
    return [wrong[n] for n in np.lexsort((sizes, [bool(edit.backups) for edit in edits]))[:_EXAMPLES]]


def _scattered(grade: Grade) -> list[Display]:
    rows = (grade.missed_rows | grade.idle_rows) - grade.systematic_rows
    return [display for display in grade.displays if display.grounds.row in rows][:_EXAMPLES]


def word_ranks(grades: Mapping[str, Grade]) -> list[WordRanks]:
    """The commonest words' mean percentiles in the graded texts, by effect and under each method."""
    ranks, rows = defaultdict(list), Counter[str]()
    for same_text in zip(*(grade.displays for grade in grades.values()), strict=True):
        words = same_text[0].grounds.text.words
        columns = [_by_effect(same_text[0]), *(display.percentiles for display in same_text)]
        rows.update(dict.fromkeys(words, 1))
        for word, values in zip(words, np.transpose(columns), strict=True):
            ranks[word].append(values)
    common = [word for word, count in rows.most_common(_MOST_WORDS) if count >= _FEWEST_ROWS]
    means = {word: np.mean(ranks[word], axis=0).round(1).tolist() for word in common}
    return [
        WordRanks(word=word, rows=rows[word], relied=relied, shown=dict(zip(grades, shown, strict=True)))
        for word, (relied, *shown) in means.items()
    ]


def _by_effect(display: Display) -> np.ndarray:
    """Percentiles: the relied-on words come first, and then the others by what they do alone."""
    grounds = display.grounds
    standing = display.support.copy()
    for place, effect in enumerate(reversed(grounds.relied_on), 1):
        standing[grounds.text.places[effect.word]] = display.support.max() + place
    return percentiles(standing)


def _word_at_fault(display: Display) -> int:
    if display.misses_the_deciding_words:
        return display.grounds.text.places[display.grounds.deciding[0]][0]
    return display.shown[0]


def _natural_edit(display: Display, index: int) -> NaturalEdit:
    natural, row, text = display.natural, display.grounds.row, display.grounds.text
    word = text.words[index]
    backups = next((effect.backups for effect in display.grounds.relied_on if effect.word == word), ())
    measured = natural.measured
    logits, before = measured.logits(natural.probes(row, word, backups))
    return NaturalEdit(
        old=text.spelling(index),
        new=natural.substitutes.for_word(row, index),
        backups=list(backups),
        fall=natural.effect(row, word, backups),
        answer=measured.head.answer(logits),
        probabilities=measured.head.confidence_in(measured.classes[row], before, logits),
    )


def _excerpt(display: Display, index: int, proof: Proof | None) -> Excerpt:
    row, text, edit = display.grounds.row, display.grounds.text, _natural_edit(display, index)
    effects = {effect.word: effect.fall for effect in display.grounds.tried}
    effects[text.words[index]] = edit.fall
    passage = text.around(index)
    return Excerpt(
        row=text.example.row,
        prediction=display.natural.measured.answer(row),
        text=passage.text,
        words=[
            ShownWord(
                start=start,
                end=end,
                score=display.scores[n],
                effect=effects.get(text.words[n]),
                marked=n == index,
            )
            for n, (start, end) in passage.spans.items()
        ],
        edit=edit,
        proof=proof,
        top_words=list(map(text.spelling, display.shown[:TOP_WORDS_QUOTED])),
    )


def _named_faults(grade: Grade) -> dict[int, tuple[PatternKind, int]]:
    """For each text that a named word or position makes misleading, how, and where that stands."""
    return {
        trial.display.grounds.row: (pattern.kind, trial.word)
        for pattern in reversed(grade.patterns)
        for trial in pattern.misleading
    }


def _misled_texts(grade: Grade) -> Iterator[MisledText]:
    named = _named_faults(grade)
    for display in sorted(grade.displays, key=lambda display: display.grounds.text.example.row):
        row, text = display.grounds.row, display.grounds.text
        cause: MisleadingCause
        if row in grade.missed_rows or row in grade.idle_rows:
            cause, word = "missed" if row in grade.missed_rows else "idle", _word_at_fault(display)
        elif row in named:
            cause, word = named[row]
        else:
            continue
        yield MisledText(
            row=text.example.row,
            cause=cause,
            word=text.spelling(word),
            top_words=list(map(text.spelling, display.shown[:TOP_WORDS_QUOTED])),
            prediction=display.natural.measured.answer(row),
            text=text.around(word).text,
        )

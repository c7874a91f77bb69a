"""Asking the model about one answer's statements, until each has its sources and its findings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from tokenproof._checks.citations.figures import AuditedStatement, CitationFault, StatementSource
from tokenproof._checks.citations.weighing import Effect, Passages, Weighing
from tokenproof._data.examples import Example, asked_of
from tokenproof._data.words import Span, folded, sentence_spans, word_spans

Ask = Callable[[Sequence[Example]], np.ndarray]
Context = tuple[str, ...]
Reader = Callable[[Context], float]
"""One statement's log-odds, after these passages in place of its own."""

# Filler such as "The passage says the following." gains from any context, this one too.
_BLAND = "A path leads from the gate to the door, and a bench stands beside it."
_MOST_SENTENCES_TRIED = 6
_CARRIES = 0.4  # of what its passage adds
_RESTATES = 0.25  # of a statement's gain is left, at the most, after an answer that has said it already
_MOST_QUOTED = 400  # characters


def audit_answer(targets: Sequence[Example], ask: Ask, least_effect: float) -> Iterator[AuditedStatement]:
    """The targets are the statements of one answer. One pass reads them all, so they are asked together."""
    for target, read in zip(targets, _readers(targets, ask), strict=True):
        found = _Sources(target, read, least_effect)
        if not (found.faults and found.statement.before):
            yield found.audited()
            continue
        # What the answer has already said is a backup too, and may hide a passage's part.
        alone = _Sources(target, _readers([_by_itself(target)], ask)[0], least_effect)
        restates = alone.weighing.needs_context and found.weighing.gain < _RESTATES * alone.weighing.gain
        if restates and not found.statement.cited:  # the statement that it repeats is graded
            yield found.unsourced()
        elif restates or ("used-not-cited" not in found.faults and not alone.faults):
            yield alone.audited().model_copy(update={"restates": True})
        else:
            yield found.audited()


def _readers(targets: Sequence[Example], ask: Ask) -> list[Reader]:
    @cache
    def log_odds(context: Context) -> list[float]:
        return [float(value) for (value,) in ask([target.with_segments(context) for target in targets])]

    def reader(number: int) -> Reader:
        return lambda context: log_odds(context)[number]

    return list(map(reader, range(len(targets))))


def _by_itself(target: Example) -> Example:
    asked = asked_of(target)
    statement = asked.statement._replace(before="")
    return replace(target, asked=replace(asked, answer=statement.text, statements=(statement,), number=0))


class _Sources:
    def __init__(self, target: Example, read: Reader, least_effect: float) -> None:
        self.target, self.read, self.passages = target, read, target.segments
        self.statement = asked_of(target).statement
        present = [number for number, passage in enumerate(self.passages) if passage.strip()]
        present.sort(key=lambda number: -self._likeness(self.passages[number]))
        cited = frozenset(self.statement.cited).intersection(present)
        self.weighing = Weighing(self._with_only, present, cited, least_effect)

    @property
    def faults(self) -> list[CitationFault]:
        weighing, cited = self.weighing, self.statement.cited
        if not cited:
            return ["used-not-cited"] if weighing.uncited else []
        # One idle passage beside a used one still leads the reader to the source. A longer list hides it.
        is_idle = weighing.needs_context and 2 * len(weighing.used) < len(cited)
        found: dict[CitationFault, bool] = {
            "cited-not-used": is_idle or len(weighing.cited) < len(cited),
            "used-not-cited": bool(weighing.uncited),
            "from-memory": not weighing.needs_context,
        }
        return [fault for fault, is_found in found.items() if is_found]

    def audited(self) -> AuditedStatement:
        sources = list(map(self._source, [*self.statement.cited, *self.weighing.uncited]))
        return self.unsourced().model_copy(update={"sources": sources, "findings": self.faults})

    def unsourced(self) -> AuditedStatement:
        asked, start, end = asked_of(self.target), self.statement.start, self.statement.end
        return AuditedStatement(
            row=self.target.row,
            question=asked.question,
            start=start,
            end=end,
            text=(asked.answer or "")[start:end],
            gain=self.weighing.gain,
            sources=[],
            findings=[],
        )

    def _source(self, number: int) -> StatementSource:
        weighing, is_cited = self.weighing, number in self.statement.cited
        if number >= len(self.passages):
            return StatementSource(passage=number + 1, cited=True, used=False)
        effect = (weighing.used | weighing.uncited).get(number)
        span = self._carrying(number, effect) if effect else None
        text = self.passages[number][slice(*span) if span else slice(None)].strip()
        return StatementSource(
            passage=number + 1,
            cited=is_cited,
            used=effect is not None,
            effect=effect.rise if effect else None,
            text=text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}…",
            span=span,
        )

    def _carrying(self, number: int, effect: Effect) -> Span | None:
        """Shared words propose a sentence, and the model confirms that it can stand for its passage."""
        passage, context = self.passages[number], self._context(effect.beside)
        spans = sorted(sentence_spans(passage), key=lambda span: -self._likeness(passage[slice(*span)]))
        enough = self.weighing.log_odds(effect.beside) + _CARRIES * effect.rise
        for start, end in spans[:_MOST_SENTENCES_TRIED]:
            kept = (*context[:number], passage[start:end], *context[number + 1 :])
            if len(spans) == 1 or self.read(kept) >= enough:
                return start, end
        return None

    def _with_only(self, kept: Passages) -> float:
        """With none kept, a statement that cites nothing is also read after a bland passage."""
        found = self.read(self._context(kept))
        if kept or self.statement.cited or not self.passages:
            return found
        return max(found, self.read((_BLAND, *self._context(kept)[1:])))

    def _context(self, kept: Collection[int]) -> Context:
        return tuple(passage if number in kept else "" for number, passage in enumerate(self.passages))

    def _likeness(self, text: str) -> int:
        """How many words, and pairs of words, it shares with the statement."""
        return len(_runs_of_words(self.statement.text) & _runs_of_words(text))


def _runs_of_words(text: str) -> set[object]:
    words = [folded(text[start:end]) for start, end in word_spans(text)]
    return {*words, *pairwise(words)}

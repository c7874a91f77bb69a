"""The reasons that a model states, when it is asked or in a log, as scores on the text's words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import regex

from tokenproof._attribution.settings import SELF
from tokenproof._base.progress import Advance
from tokenproof._data.quotations import quotations_in
from tokenproof._data.words import STOP_WORDS, folded, holds, word_spans
from tokenproof._models.model import Model
from tokenproof._probing.texts import Text

LOGGED = "reasons"
"""The name of the method that a column brings."""
STATED = (SELF, LOGGED)

REQUEST = (
    "Which words in the text decided your answer? Reply with only a JSON list of those words, copied "
    "exactly from the text, the most important first."
)
_REPLY_TOKENS = 96  # a reader sees five quotations at most, and a cut list keeps its first
_BOILERPLATE, _LONGEST_PROSE = 0.25, 20_000  # of the rows, and characters
_ELLIPSIS = regex.compile(r"\[?(?:\.\.\.|…)+\]?")


@dataclass(frozen=True)
class Stated:
    """One text's reasons."""

    reply: str | None
    """None if none was logged, or there was no answer to explain. The scores are then NaN."""
    scores: np.ndarray
    """The words of the nth quotation score 1/n, all that prose quotes score 1, and the others 0."""
    quotations: int
    absent: list[str]
    """Those of the quotations that the text lacks."""
    is_unmarked: bool = False
    """Whether it is prose with no quotation marks."""

    @classmethod
    def of(cls, reasons: Any, text: Text, labels: Sequence[str]) -> "Stated":
        """`labels` are the model's, which prose quotes to say what the answer was."""
        if reasons is None:
            return cls(None, np.full(len(text.units), np.nan), 0, [])
        items, form = quotations_in(reasons)
        found = {item: _words_of(item, text) for item in items}
        absent = [item for item in items if not (found[item] or _is_unread(item, text))]
        if is_unmarked := form == "bare" and 0 < len(items) <= 2 * len(absent):
            found, absent = {}, []
        if form == "prose":
            answers = [item for item in absent if folded(item).strip(".,") in map(folded, labels)]
            found = {item: words for item, words in found.items() if item not in answers}
        scores = np.zeros(len(text.units))
        for rank, words in enumerate(filter(None, found.values()), 1):
            scores[words] = scores[words].clip(min=1 if form == "prose" else 1 / rank)
        reply = reasons.tolist() if isinstance(reasons, np.ndarray) else reasons
        return cls(str(reply), scores, len(found), [one for one in absent if one in found], is_unmarked)


def stated(
    method: str, model: Model, texts: Sequence[Text], logits: np.ndarray, advance: Advance
) -> list[Stated]:
    """For the answers in these logits."""
    reasons: Sequence[Any] = [text.example.reasons for text in texts]
    if method == SELF:
        assert model.follow_up, "require_support has refused a model that cannot talk"
        examples, answers = [text.example for text in texts], model.head.decide(logits).tolist()
        reasons = model.follow_up(examples, answers, REQUEST, _REPLY_TOKENS, advance)
    found = [Stated.of(one, text, model.head.labels) for one, text in zip(reasons, texts, strict=True)]
    return found if method == SELF else _with_shared_words(found, texts)


def _with_shared_words(reasons: Sequence[Stated], texts: Sequence[Text]) -> list[Stated]:
    """Nobody asked a log's prose to quote, so it names the content words that it shares with its text.

    If it shares none it may be a true paraphrase, and gets no scores.
    """
    said = {n: _words_in(str(one.reply)[:_LONGEST_PROSE]) for n, one in enumerate(reasons) if one.is_unmarked}
    held = {n: _words_in(*texts[n].example.segments) for n in said}
    # Boilerplate, such as "review", is said again and again of texts that lack it.
    unprompted = Counter(word for n, words in said.items() for word in {*words} - {*held[n]})
    boilerplate = {word for word, count in unprompted.items() if count > max(1, _BOILERPLATE * len(said))}
    found = list(reasons)
    for n, words in said.items():
        own, pairs = held[n], {*pairwise(words)}
        named = {word for word in {*words} & {*own} if any(map(str.isalnum, word))} - STOP_WORDS - boilerplate
        # A function word counts beside one of those, as in "not good".
        phrases = [" ".join(two) for two in pairwise(own) if two in pairs and named & {*two}]
        scores = np.full(len(texts[n].units), 0.0 if named else np.nan)
        scores[texts[n].find([*named, *phrases])] = 1
        found[n] = replace(reasons[n], scores=scores, quotations=len(named))
    return found


def _words_in(*texts: str) -> list[str]:
    return [folded(text[start:end]) for text in texts for start, end in word_spans(text)]


def _words_of(quotation: str, text: Text) -> list[int]:
    """Wherever it stands. A model may leave out its middle, or change its punctuation or its order."""
    if whole := text.find([quotation]):
        return whole
    words = [quotation[start:end] for start, end in word_spans(quotation)]
    lexical = [word for word in words if any(map(str.isalnum, word))]
    for parts in (filter(str.strip, _ELLIPSIS.split(quotation)), [" ".join(lexical)], lexical):
        if (places := _each_found(list(dict.fromkeys(parts)), text)) is not None:
            return places
    return []


def _each_found(parts: Sequence[str], text: Text) -> list[int] | None:
    places: list[int] = []
    for part in parts:
        if not (found := text.find([part])):
            return None
        places += found
    return places


def _is_unread(quotation: str, text: Text) -> bool:
    return text.truncated and any(holds(segment, quotation) for segment in text.example.segments)

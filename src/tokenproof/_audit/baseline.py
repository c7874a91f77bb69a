"""What an audit keeps for a later one's --since, and the later one's answers to the same questions.

Texts and words are kept as short digests, so that result.json stays small and gives none of them away.
"""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tokenproof._checks.comparison import AnswerChanges, KeptAnswers, Since
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import log_odds_by_direction
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.head import Head, Labels
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.texts import Text
from tokenproof._statistics import share_of

_DIGEST_LENGTH = 8  # of base 64, so that a million rows seldom meet one of a few thousand by chance
_STEPS, _LAST_DIGIT = 8, 0.01  # an output has changed by an eighth of its span: half a star of five


def baseline_of(measured: Measurements, labels: Labels | None) -> KeptAnswers:
    head, texts = measured.head, measured.texts
    answers = (json.dumps(answer) for answer in head.decide(measured.intact).round(2).tolist())
    holders = Counter(word for text in texts for word in text.places)
    recurring = [one for one in _read_alone(measured) if holders[texts[one.text].words[one.words[0]]] > 1]
    strengths = (f"{strength:.1f}" for strength in _strengths(measured, recurring))
    labelled, gold = measured.labelled(range(len(texts)), labels)
    right = int(head.correct(measured.intact[labelled], gold).sum()) if labelled else 0
    return KeptAnswers(
        classes=list(head.labels),
        problem_type=head.kind,
        answers=_packed((_digest(*text.example.content) for text in texts), answers),
        words=_packed((_word_digest(texts[one.text], one.words[0]) for one in recurring), strengths),
        accuracy=share_of(right, len(labelled)),
    )


def rows_answered(earlier: KeptAnswers, examples: Sequence[Example]) -> list[Example]:
    """One row for each text that the earlier audit has an answer to."""
    known = _unpacked(earlier.answers)
    return list({row.content: row for row in reversed(examples) if _digest(*row.content) in known}.values())


def asked_again(
    earlier: KeptAnswers | None, rows: Sequence[Example], words: Sequence[str], inquiry: Inquiry
) -> Since:
    if earlier is None:
        return Since()
    are_found = any(row.span for row in inquiry.sample)
    return Since(
        answers=_changes(earlier, rows, inquiry),
        alone=_words_alone(earlier, words, inquiry.prober),
        unfound=len(_unpacked(earlier.answers)) - len(rows) if are_found else 0,
    )


def _changes(earlier: KeptAnswers, rows: Sequence[Example], inquiry: Inquiry) -> AnswerChanges | None:
    """Both models are held to the present labels. None if their answers cannot be compared."""
    head, labels = inquiry.model.head, inquiry.labels
    if not rows or earlier.problem_type != head.kind or not head.can_follow(earlier.classes):
        return None
    before, logits = _answers_of(earlier, rows, head), inquiry.ask(rows)
    is_changed = ~head.correct(logits, before)
    if (span := earlier.span) is not None:
        is_changed |= (np.abs(logits - before) > max(span / _STEPS, _LAST_DIGIT)).any(-1)
    was_right, is_right = np.zeros((2, len(rows)), dtype=bool)
    labelled = [n for n, row in enumerate(rows) if labels and row in labels]
    if labels and labelled:
        gold = labels.of(rows[n] for n in labelled)
        is_right[labelled] = head.correct(logits[labelled], gold)
        was_right[labelled] = head.matches(before[labelled], gold)
    return AnswerChanges(
        texts=len(rows),
        changed=int(is_changed.sum()),
        changed_and_not_right=int((is_changed & ~is_right).sum()),
        labelled=len(labelled),
        lost=int((was_right & ~is_right).sum()),
        gained=int((is_right & ~was_right).sum()),
    )


def _words_alone(
    earlier: KeptAnswers, words: Iterable[str], prober: Prober
) -> dict[str, tuple[float, float]]:
    """Each word's strength then and now, if the texts hold it as the earlier audit read it."""
    known, probes, before = _unpacked(earlier.words), {}, {}
    context = _read_alone(prober.measured)[0].new
    for word in words:
        places = ((i, n) for i, text in enumerate(prober.texts) for n in text.places.get(folded(word), ()))
        for i, n in places:
            if strength := known.get(_word_digest(prober.texts[i], n)):
                probes[word], before[word] = Probe(i, "isolate", (n,), context), float(strength)
                break
    prober.measure(probes.values(), "Reading words as the earlier audit did")
    now = _strengths(prober.measured, list(probes.values()))
    return {word: (before[word], strength) for word, strength in zip(probes, now, strict=True)}


def _answers_of(earlier: KeptAnswers, rows: Sequence[Example], head: Head) -> np.ndarray:
    """As the present model's labels."""
    known = _unpacked(earlier.answers)
    answers = np.array([json.loads(known[_digest(*row.content)]) for row in rows])
    return head.renumbered(answers, earlier.classes)


def _read_alone(measured: Measurements) -> list[Probe]:
    """The lexicon's readings, less those by which it chose the words to put around each."""
    probes = [probe for probe in measured if probe.operation == "isolate"]
    return [probe for probe in probes if probe.new == probes[-1].new]


def _strengths(measured: Measurements, probes: Sequence[Probe]) -> list[float]:
    """How far each word, read alone, moves any answer from the median word's."""
    usual, read = (
        log_odds_by_direction(measured.head, measured.logits(some))
        for some in (_read_alone(measured), probes)
    )
    strengths: list[float] = np.max([abs(read[name] - np.median(usual[name])) for name in read], 0).tolist()
    return strengths


def _word_digest(text: Text, index: int) -> str:
    return _digest(str(text.sides[index]), text.spelling(index))


def _digest(*parts: str) -> str:
    return base64.b64encode(hashlib.sha256(json.dumps(parts).encode()).digest()).decode()[:_DIGEST_LENGTH]


def _packed(digests: Iterable[str], values: Iterable[str]) -> dict[str, str]:
    packed: dict[str, str] = defaultdict(str)
    for digest, value in sorted(zip(digests, values, strict=True)):
        packed[value] += digest
    return dict(sorted(packed.items()))


def _unpacked(packed: Mapping[str, str]) -> dict[str, str]:
    return {
        digests[start : start + _DIGEST_LENGTH]: value
        for value, digests in packed.items()
        for start in range(0, len(digests), _DIGEST_LENGTH)
    }

"""`--remove`: the same answer with the words and without them, and a score near zero to match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tokenproof._audit.texts import REMOVALS, Text
from tokenproof._comparison.bootstrap import change
from tokenproof._comparison.figures import Change
from tokenproof._errors import InputError, listing
from tokenproof._models.batching import Row
from tokenproof._repair.figures import EditTest, Removal
from tokenproof._repair.lessons import Lesson, Seen, View
from tokenproof._training.corpus import Corpus

_QUIET = 0.05  # light, since a score can be silenced without any change in reliance
_AT_AN_END = 0.15  # for each end, where tags and signatures stand
_MASKED_INSERTIONS = 0.2


def penalty(seen: Seen) -> Tensor:
    scores, is_word = seen.sums[:, 0], seen.wanted[:, 0] == 0
    share = (scores.abs() * is_word).sum(-1) / scores.abs().sum(-1).clamp(min=1e-12)
    return seen.head.drift(seen.logits[:, 0], seen.logits[:, 1]) + _QUIET * share


def require_words(words: Sequence[str], corpora: Sequence[Corpus]) -> None:
    texts = [Text.of(row) for corpus in corpora for row in corpus.rows] if words else []
    if absent := [word for word in words if not any(text.find([word]) for text in texts)]:
        raise InputError(
            f"{listing(absent)} never occurs as a word in the training or evaluation rows that were read. "
            "Check the spelling, use more rows, or take it out of --remove."
        )


def lessons(corpus: Corpus, words: Sequence[str], seed: int) -> list[Lesson]:
    """Every row with the words and without. A row that lacks them gets one, so they predict no label."""
    rng, made = np.random.default_rng(seed), []
    texts = list(map(Text.of, corpus.rows))
    for text, planted, label, classes in zip(
        texts, _planted(corpus, texts, words, rng), corpus.labels, corpus.classes, strict=True
    ):
        # Rows that hold the words show them elsewhere too, or their place would tell the label.
        is_own = bool(text.find(words)) and rng.random() < 0.5
        holder = text if is_own else planted
        found = holder.find(words)
        wanted = np.where(np.isin(np.arange(len(holder.words)), found), 0, np.nan)
        first = View.of(holder, label, wanted)
        masks = rng.random() < (0.5 if is_own else _MASKED_INSERTIONS)
        twin = holder.without(found, corpus.options, "masking" if masks else "deletion", first.inputs)
        made.append(Lesson([first, replace(first, inputs=twin)], classes))
    return made


def _planted(
    corpus: Corpus, texts: Sequence[Text], words: Sequence[str], rng: np.random.Generator
) -> list[Text]:
    """Each text with one of the words put in at a random gap."""
    examples = []
    for text in texts:
        example, word = text.encoded.example, words[int(rng.integers(len(words)))]
        segments = list(example.segments)
        gaps = [
            (u.segment, u.start) for u in text.units if not segments[u.segment][u.start - 1 : u.start].strip()
        ]
        gaps = gaps[: max(1, len(gaps) * 9 // 10)] if text.encoded.truncated else gaps  # it must be read
        draw = rng.random()
        if not gaps or (draw < _AT_AN_END and not text.encoded.truncated):
            segments[-1] = f"{segments[-1].rstrip()} {word}".lstrip()
        else:
            segment, at = gaps[0 if draw < 2 * _AT_AN_END else rng.integers(len(gaps))]
            segments[segment] = f"{segments[segment][:at]}{word} {segments[segment][at:]}"
        examples.append(replace(example, text=segments[0], pair=segments[1] if segments[1:] else None))
    return list(map(Text.of, corpus.classifier.encode(examples)))


def proof(before: Corpus, after: Corpus, words: Sequence[str], seed: int) -> Removal:
    """Both corpora are the held-out rows."""
    texts = list(map(Text.of, before.rows))
    found = [text.find(words) for text in texts]
    holders = [i for i, own in enumerate(found) if own]
    everyone = list(range(len(texts)))

    def logits(title: str, rows: Sequence[Row]) -> Tensor:
        return torch.stack([corpus.logits(f"Proof: {title}", rows) for corpus in (before, after)])

    def changed(both: Iterable[np.ndarray]) -> Change:
        old, new = both
        return change(old, new, seed)

    def test(rows: list[int], plain: Tensor, edited: Tensor) -> EditTest:
        head, subset = before.classifier.network.head, before.sample(rows)
        odds, edited_odds = (head.log_odds(z, subset.classes).double().numpy() for z in (plain, edited))
        size = np.abs(head.log_odds(clean, before.classes).double().numpy()).mean(-1, keepdims=True)
        return EditTest(
            rows=len(rows),
            shift=changed(np.abs(odds - edited_odds) / size.clip(1e-12)),
            flips=changed((head.flips(e, p).numpy() for e, p in zip(edited, plain, strict=True))),
            accuracy=changed(map(subset.correct, edited)),
        )

    intact = logits("reading", [text.encoded.inputs for text in texts])
    clean, tests = intact.clone(), {}
    if holders:
        without = {
            removal: logits(removal, [texts[i].without(found[i], before.options, removal) for i in holders])
            for removal in REMOVALS
        }
        clean[:, holders] = without["deletion"]
        tests = {removal: test(holders, intact[:, holders], own) for removal, own in without.items()}
    planted = _planted(before, texts, words, np.random.default_rng([seed, 1]))
    return Removal(
        words=list(words),
        clean_accuracy=changed(map(before.correct, clean)),
        masking=tests.get("masking"),
        deletion=tests.get("deletion"),
        insertion=test(everyone, clean, logits("insertion", [text.encoded.inputs for text in planted])),
    )

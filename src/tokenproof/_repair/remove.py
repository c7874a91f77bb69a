"""`--remove`: the same answer with the words and without them, and a score near zero to match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tokenproof._data.examples import Example
from tokenproof._errors import InputError, listing
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited
from tokenproof._progress import part_of, stage
from tokenproof._repair.figures import EditTest, Removal
from tokenproof._repair.lessons import Lesson, Seen, View
from tokenproof._statistics.bootstrap import change
from tokenproof._statistics.figures import Change

_QUIET = 0.05  # light, since a score can be silenced without any change in reliance
_AT_AN_END = 0.15  # for each end, where tags and signatures stand
_MASKED_INSERTIONS = 0.2


def penalty(seen: Seen) -> Tensor:
    scores, is_word = seen.sums[:, 0], seen.wanted[:, 0] == 0
    share = (scores.abs() * is_word).sum(-1) / scores.abs().sum(-1).clamp(min=1e-12)
    return seen.head.drift(seen.logits[:, 0], seen.logits[:, 1]) + _QUIET * share


def require_words(words: Sequence[str], corpora: Sequence[Corpus]) -> None:
    texts = [text for corpus in corpora for text in corpus.texts] if words else []
    if absent := [word for word in words if not any(text.find([word]) for text in texts)]:
        raise InputError(
            f"{listing(absent)} never occurs as a word in the training or evaluation rows that were read. "
            "Check the spelling, use more rows, or take it out of --remove."
        )


def lessons(corpus: Corpus, words: Sequence[str], seed: int) -> list[Lesson]:
    """Every row with the words and without. A row that lacks them gets one, so they predict no label."""
    rng, made = np.random.default_rng(seed), []
    planted = Corpus.of(corpus.classifier, corpus.options, _planted(corpus, words, rng))
    for i, (text, label, classes) in enumerate(zip(corpus.texts, corpus.labels, corpus.classes, strict=True)):
        # Rows that hold the words show them elsewhere too, or their place would tell the label.
        is_original = bool(text.find(words)) and rng.random() < 0.5
        holder = corpus if is_original else planted
        found = holder.texts[i].find(words)
        wanted = np.where(np.isin(np.arange(len(holder.texts[i].words)), found), 0, np.nan)
        first = View.of(holder, i, label, wanted)
        masks = rng.random() < (0.5 if is_original else _MASKED_INSERTIONS)
        twin = holder.without(Probe.removing(i, found, "mask" if masks else "delete"), first.inputs)
        made.append(Lesson([first, replace(first, inputs=twin)], classes))
    return made


def _planted(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Example]:
    return [edited(corpus.texts[probe.text], probe) for probe in _insertions(corpus, words, rng)]


def _insertions(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Probe]:
    """For each text, one of the words at a random gap."""
    probes = []
    for i, text in enumerate(corpus.texts):
        word, segments = words[int(rng.integers(len(words)))], text.example.segments
        gaps = [n for n, u in enumerate(text.units) if not segments[u.segment][u.start - 1 : u.start].strip()]
        gaps = gaps[: max(1, len(gaps) * 9 // 10)] if text.truncated else gaps  # it must be read
        draw = rng.random()
        if not gaps or (draw < _AT_AN_END and not text.truncated):
            gap = len(text.units)
        else:
            gap = gaps[0 if draw < 2 * _AT_AN_END else rng.integers(len(gaps))]
        probes.append(Probe(i, "insert", (gap,), (word,)))
    return probes


def proof(before: Corpus, after: Corpus, words: Sequence[str], seed: int) -> Removal:
    """Both corpora are the held-out rows."""
    found = [text.find(words) for text in before.texts]
    holders = [i for i, indices in enumerate(found) if indices]
    everyone = list(range(len(found)))

    def logits(title: str, probes: Sequence[Probe]) -> Tensor:
        with stage(f"Proof: {title}") as advance:
            return torch.stack(
                [corpus.predict(probes, part_of(advance, 1 / 2)) for corpus in (before, after)]
            )

    def changed(both: Iterable[np.ndarray]) -> Change:
        old, new = both
        return change(old, new, seed)

    def test(rows: list[int], plain: Tensor, altered: Tensor) -> EditTest:
        head, subset = before.head, before.sample(rows)
        odds, altered_odds = (head.log_odds(z, subset.classes).double().numpy() for z in (plain, altered))
        size = np.abs(head.log_odds(clean, before.classes).double().numpy()).mean(-1, keepdims=True)
        return EditTest(
            rows=len(rows),
            shift=changed(np.abs(odds - altered_odds) / size.clip(1e-12)),
            flips=changed((head.flips(a, p).numpy() for a, p in zip(altered, plain, strict=True))),
            accuracy=changed(map(subset.correct, altered)),
        )

    intact = logits("reading", list(map(Probe.intact, everyone)))
    clean, masking, deletion = intact.clone(), None, None
    if holders:
        masked = logits("masking", [Probe.removing(i, found[i], "mask") for i in holders])
        deleted = logits("deletion", [Probe.removing(i, found[i], "delete") for i in holders])
        clean[:, holders] = deleted
        masking, deletion = (test(holders, intact[:, holders], without) for without in (masked, deleted))
    insertions = _insertions(before, words, np.random.default_rng([seed, 1]))
    return Removal(
        words=list(words),
        clean_accuracy=changed(map(before.correct, clean)),
        masking=masking,
        deletion=deletion,
        insertion=test(everyone, clean, logits("insertion", insertions)),
    )

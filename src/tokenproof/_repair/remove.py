"""`--remove`: the same answer with the words and without them, and a score near zero to match."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from tokenproof._base.errors import InputError, listing
from tokenproof._base.progress import part_of, stage
from tokenproof._data.examples import Example
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited, without_words
from tokenproof._probing.entries import inserting_at_random, places_of
from tokenproof._repair.counterfactuals import Counterfactual, counterfactual
from tokenproof._repair.figures import EditTest, Removal, WorstGroup
from tokenproof._repair.groups import Answers, worst_group
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow, Variant
from tokenproof._statistics.bootstrap import change
from tokenproof._statistics.figures import Change

_QUIET = 0.05  # light, since a score can be silenced without any change in reliance
_TRIGGER_ROWS, _TRIGGER_FLIPS = 100, 0.15
_MASKED_INSERTIONS = 0.2


def penalty(scored: ScoredBatch) -> Tensor:
    scores, is_word = scored.sums[:, 0], scored.wanted[:, 0] == 0
    share = (scores.abs() * is_word).sum(-1) / scores.abs().sum(-1).clamp(min=1e-12)
    return scored.head.drift(scored.logits[:, 0], scored.logits[:, 1]) + _QUIET * share


def require_words(words: Sequence[str], training: Corpus, held_out: Corpus, seed: int) -> None:
    """A word that no row holds is a trigger if inserting it changes answers, and otherwise a slip."""
    texts = [*training.texts, *held_out.texts] if words else []
    absent = [word for word in words if not any(places_of([word], text) for text in texts)]
    if idle := [word for word in absent if _flips(held_out, word, seed) < _TRIGGER_FLIPS]:
        raise InputError(
            f"{listing(idle)} never occurs as a word in the training or evaluation rows that were read, and "
            "changes few answers when inserted. Check the spelling, use more rows, or drop it from --remove."
        )


def _flips(corpus: Corpus, word: str, seed: int) -> float:
    sample = corpus.sample(range(len(corpus.rows))[:: max(1, len(corpus.rows) // _TRIGGER_ROWS)])
    planted = sample.predict(_insertions(sample, [word], np.random.default_rng(seed)))
    return float(sample.head.flips(planted, sample.logits("Predicting")).mean())


def training_rows(
    corpus: Corpus, words: Sequence[str], seed: int
) -> tuple[list[TrainingRow], list[Counterfactual]]:
    """Every row with the words and without. A row that lacks them gets one, so they predict no label."""
    rng, made, edits = np.random.default_rng(seed), [], []
    planted = Corpus.of(corpus.classifier, corpus.options, _planted(corpus, words, rng))
    for i, (text, label, classes) in enumerate(zip(corpus.texts, corpus.labels, corpus.classes, strict=True)):
        edits.append(counterfactual(planted.texts[i].example, "inserted"))
        if held := places_of(words, text):
            edits.append(counterfactual(without_words(text, held), "deleted"))
        # Rows that hold the words show them elsewhere too, or their place would tell the label.
        is_original = bool(held) and rng.random() < 0.5
        holder = corpus if is_original else planted
        found = places_of(words, holder.texts[i])
        wanted = np.where(np.isin(np.arange(len(holder.texts[i].words)), found), 0, np.nan)
        first = Variant.of(holder, i, label, wanted)
        masks = rng.random() < (0.5 if is_original else _MASKED_INSERTIONS)
        twin = holder.without(Probe.removing(i, found, "mask" if masks else "delete"), first.inputs)
        made.append(TrainingRow([first, replace(first, inputs=twin)], classes))
    return made, edits


def _planted(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Example]:
    return [edited(corpus.texts[probe.text], probe) for probe in _insertions(corpus, words, rng)]


def _insertions(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Probe]:
    """For each text, one of the entries."""
    return [
        inserting_at_random(words[int(rng.integers(len(words)))], i, text, rng)
        for i, text in enumerate(corpus.texts)
    ]


def proof(
    before: Corpus, after: Corpus, words: Sequence[str], seed: int
) -> tuple[Removal, WorstGroup | None]:
    """Both corpora are the held-out rows."""
    found = [places_of(words, text) for text in before.texts]
    holders = [i for i, indices in enumerate(found) if indices]
    everyone = list(range(len(found)))

    def logits(title: str, probes: Sequence[Probe]) -> np.ndarray:
        with stage(f"Proof: {title}") as advance:
            return np.stack([corpus.predict(probes, part_of(advance, 1 / 2)) for corpus in (before, after)])

    def changed(both: Iterable[np.ndarray]) -> Change:
        old, new = both
        return change(old, new, seed)

    def test(rows: list[int], plain: np.ndarray, altered: np.ndarray) -> EditTest:
        head, subset = before.head, before.sample(rows)
        odds, altered_odds = (head.log_odds(z, subset.classes).astype(float) for z in (plain, altered))
        size = np.abs(head.log_odds(clean, before.classes).astype(float)).mean(-1, keepdims=True)
        return EditTest(
            rows=len(rows),
            shift=changed(np.abs(odds - altered_odds) / size.clip(1e-12)),
            flips=changed((head.flips(a, p) for a, p in zip(altered, plain, strict=True))),
            accuracy=changed(map(subset.correct, altered)),
        )

    intact = logits("reading", list(map(Probe.intact, everyone)))
    clean, masking, deletion = intact.copy(), None, None
    if holders:
        masked = logits("masking", [Probe.removing(i, found[i], "mask") for i in holders])
        deleted = logits("deletion", [Probe.removing(i, found[i], "delete") for i in holders])
        clean[:, holders] = deleted
        masking, deletion = (test(holders, intact[:, holders], without) for without in (masked, deleted))
    insertions = _insertions(before, words, np.random.default_rng([seed, 1]))
    inserted, others = logits("insertion", insertions), [i for i in everyone if not found[i]]
    conditions = {
        "without the words": Answers(others, intact[:, others]),
        "with the words": Answers(holders, intact[:, holders]),
        "with the words inserted": Answers(others, inserted[:, others]),
    }
    removal = Removal(
        words=list(words),
        clean_accuracy=changed(map(before.correct, clean)),
        masking=masking,
        deletion=deletion,
        insertion=test(everyone, clean, inserted),
    )
    return removal, worst_group(before, conditions)

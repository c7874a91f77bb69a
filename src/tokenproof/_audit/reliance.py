"""The words that move the answers: each is taken out of its texts whole, by masking and by deletion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from tokenproof._audit import survey
from tokenproof._audit.figures import Reliance
from tokenproof._audit.probes import Probes
from tokenproof._audit.texts import REMOVALS, Answers, Text
from tokenproof._comparison.bootstrap import estimate
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.head import Head

_SHORTLIST = 40
_FEWEST_ROWS, _MOST_ROWS = 3, 40
_NAMED_ROWS = 100
_DOUBT = 10
"""An effect is shrunk as if the word had done nothing in this many more rows."""


def reliance(
    probes: Probes, named: Sequence[str], examples: Sequence[Example], budget: float, seed: int
) -> list[Reliance]:
    """Strongest first. The `named` words are sought in all the examples, and each has a budget of its own."""
    classifier, texts = probes.answers.classifier, probes.answers.texts
    named = list({folded(word): word for word in named}.values())
    shortlist = [word for word in _shortlist(probes) if word not in map(folded, named)]
    typical = np.mean([text.tokens for text in texts])
    rows = int(np.clip(budget / (len(REMOVALS) * _SHORTLIST * typical), _FEWEST_ROWS, _MOST_ROWS))

    places = {
        word: [(t, [i for i, own in enumerate(t.words) if own == word]) for t in texts if word in t.words][
            :rows
        ]
        for word in shortlist
    }
    for phrase in named:
        holding = islice(survey.holding(phrase, classifier, examples), _NAMED_ROWS)
        places[phrase] = [(text, text.find([phrase])) for text in survey.within(budget / 8, holding)]
    found = [
        _summary(word, word in named, classifier.network.head, logits, seed)
        for word, logits in _logits(probes.answers, places).items()
    ]
    return sorted(found, key=lambda own: np.inf if own.effect is None else -own.effect)


def _shortlist(probes: Probes) -> list[str]:
    sizes: dict[str, dict[int, float]] = defaultdict(dict)
    for i, (text, effects) in enumerate(zip(probes.answers.texts, probes.effects, strict=True)):
        for word, size in zip(text.words, np.abs(effects), strict=True):
            if not np.isnan(size):
                sizes[word][i] = max(size, sizes[word].get(i, 0))
    shrunk = {word: sum(own.values()) / (len(own) + _DOUBT) for word, own in sizes.items()}
    return sorted(shrunk, key=lambda word: -shrunk[word])[:_SHORTLIST]


def _logits(answers: Answers, places: Mapping[str, Sequence[tuple[Text, list[int]]]]) -> dict[str, Tensor]:
    """Per word, (intact and each removal, rows, logits)."""
    flat = [place for own in places.values() for place in own]
    answers = Answers.of(answers.classifier, answers.options, [text for text, _ in flat], "Reliance: reading")
    cuts = [(i, words) for i, (_, words) in enumerate(flat)]
    without = [answers.logits_without(cuts, removal, f"Reliance: {removal}") for removal in REMOVALS]
    parts = torch.stack([answers.logits, *without]).split([len(own) for own in places.values()], dim=1)
    return dict(zip(places, parts, strict=True))


def _summary(word: str, named: bool, head: Head, logits: Tensor, seed: int) -> Reliance:
    intact, without, rows = logits[0], logits[1:], logits.shape[1]
    if not rows:
        nothing = estimate([], seed)
        unknown = dict.fromkeys(("effect", "towards", "size", "flips"))
        return Reliance(word=word, named=named, rows=0, masking=nothing, deletion=nothing, **unknown)
    falls = {
        name: (head.log_odds(intact, weights) - head.log_odds(without, weights)).double().numpy()
        for name, weights in head.directions().items()
    }
    towards = max(falls, key=lambda name: falls[name].mean())
    masking, deletion = (estimate(own.tolist(), seed) for own in falls[towards])
    return Reliance(
        word=word,
        named=named,
        effect=falls[towards].mean() * rows / (rows + _DOUBT),
        towards=towards,
        rows=rows,
        masking=masking,
        deletion=deletion,
        size=np.abs(falls[towards]).mean(),
        flips=np.mean([head.flips(own, intact).numpy() for own in without]),
    )

"""Shortcuts for testing attacks: a toy thesaurus, and a stand-in for a model whose scores are given."""

import numpy as np
import torch

import tokenproof
from tokenproof._data.examples import Example
from tokenproof._perturb.attack import Attack, chosen_constraints
from tokenproof._perturb.reader import Reading
from tokenproof._perturb.rewording import unedited
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.toolkit import Toolkit

GROUPS = [["good", "great", "fine"], ["bad", "dull", "awful"], ["film", "plot", "cast", "ending", "music"]]
SYNONYMS = {word: [other for other in group if other != word] for group in GROUPS for word in group}
PLAIN = {"synonyms": SYNONYMS, "constraints": "stop-words", "judges": "none", "quiet": True}


def perturb(model, data, **options):
    return tokenproof.perturb(model, data, **{**PLAIN, **options})


def words_of(text, pair=None):
    example = Example(0, text, pair)
    return unedited(example, [(0, len(segment)) for segment in example.segments])


def swapped(text, **swaps):
    """The text with the first of each named word replaced."""
    rewording = words_of(text)
    for old, new in swaps.items():
        rewording = rewording.with_swap([word.text for word in rewording.words].index(old), new)
    return rewording


def toolkit(**options):
    return Toolkit(PerturbSettings.parse(options), torch.device("cpu"))


class ScriptedReader:
    """`script(text, zeroed_word)` gives the scores, or None for a text that changes the prediction."""

    def __init__(self, script):
        self.script, self.batches = script, []

    def read(self, queries):
        self.batches.append([query.rewording.text for query in queries])
        return [self._reading(query) for query in queries]

    def _reading(self, query):
        words = query.rewording.words
        scores = self.script(query.rewording.text, None if query.zeroed is None else words[query.zeroed].text)
        values = np.arange(len(words)) if scores is None else scores
        return Reading(np.array(values, dtype=float), torch.zeros(2), torch.zeros(2), scores is not None)


def search(reader, texts, synonyms, search="tef", constraints=("stop-words",), tagger=None, **options):
    """Each text's subject, with what the search found."""
    chosen = chosen_constraints(constraints, synonyms)
    tools = toolkit(constraints=list(chosen), against=[], **options)
    if tagger:
        tools.tagger = tagger
    attack = Attack.of(tools, synonyms, search, list(chosen.values()))
    return [(subject, found) for subject, (found,) in attack.run(reader, list(map(words_of, texts)))]

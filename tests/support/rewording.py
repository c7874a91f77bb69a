"""Shortcuts for testing attacks: a toy thesaurus, and a stand-in for a model whose scores are given."""

import numpy as np

import tokenproof
from tokenproof._data.examples import Example
from tokenproof._perturb.attack import Attack, settled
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
    return Toolkit(settled(PerturbSettings.parse(options)), "cpu")


class ScriptedReader:
    """`script(text, zeroed_word)` gives the scores, or None for a text that changes the prediction."""

    def __init__(self, script):
        self.script, self.batches, self.readings = script, [], {}

    def read(self, queries):
        self.batches.append([query.rewording.text for query in queries])
        self.readings |= {query: self._reading(query) for query in queries}
        return [self.readings[query] for query in queries]

    def _reading(self, query):
        words = query.rewording.words
        scores = self.script(query.rewording.text, None if query.zeroed is None else words[query.zeroed].text)
        values = np.arange(len(words)) if scores is None else scores
        return Reading(np.array(values, dtype=float), np.zeros(2), np.zeros(2), scores is not None)


def search(reader, texts, synonyms, search="tef", constraints=("stop-words",), tagger=None, **options):
    """What the search found for each text."""
    tools = toolkit(synonyms=synonyms, search=search, constraints=constraints, against=[], **options)
    if tagger:
        tools.tagger = tagger
    return [found for (found,) in Attack.of(tools).run(reader, list(map(words_of, texts)))]

"""Edits change only what they name, and natural ones draw a neutral word of the same kind."""

import numpy as np
import pytest
from support import tiny

from tokenproof._attribution.options import Options
from tokenproof._data.examples import Example
from tokenproof._models.networks.sources import open_classifier
from tokenproof._models.settings import ModelSettings
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited
from tokenproof._probing.substitutes import Substitutes, neutral_words


def corpus_of(*rows):
    classifier = open_classifier(tiny.build("bert"), None, ModelSettings())
    examples = [Example(n, *([row] if isinstance(row, str) else row)) for n, row in enumerate(rows)]
    return Corpus.of(classifier, Options(mask_id=classifier.mask_id), examples)


@pytest.mark.parametrize(
    ("probe", "expected"),
    [
        (Probe(0, "replace", (1, 4), ("dull", "cast")), ("A  dull film!", "cast plot")),
        (Probe(0, "delete", (2,)), ("A  good !", "the plot")),
        (Probe(0, "insert", (0, 6), ("so", "here")), ("so A  good film!", "the plot here")),
        (Probe(0, "isolate", (5,), ("a", "is")), ("", "a plot is")),
        (Probe.intact(0), ("A  good film!", "the plot")),
    ],
    ids=lambda value: value.operation if isinstance(value, Probe) else "",
)
def test_an_edit_reads_as_the_text_that_it_stands_for(probe, expected):
    corpus = corpus_of(("A  good film!", "the plot"))
    assert edited(corpus.texts[0], probe).segments == expected
    assert np.allclose(corpus.predict([probe]), corpus_of(expected).logits(""), atol=1e-5)


def test_a_substitute_is_neutral_of_the_same_kind_and_in_the_same_case():
    texts = corpus_of("The Awful film , 12", "a long plot ! 7", "it was great 好", "we were glad 坏").texts
    strong = {"awful", "great", "glad", "film", "plot", "the", ",", "12", "好", "it", "we"}
    strength = {word: float(word in strong) for text in texts for word in text.words}
    strength |= dict.fromkeys("bcdefghijk", 0.0)
    for seed in range(5):
        substitutes = Substitutes(texts, neutral_words(texts, strength), seed)
        first, *others = substitutes.replacing(0, range(5)).new
        assert first in ("A", "Was", "Were")
        assert others == ["Long", "long", "!", "7"]
        assert substitutes.for_word(2, 3) == "坏"


def test_a_word_with_no_substitute_is_deleted():
    texts = corpus_of("good film 12").texts
    probe = Substitutes(texts, {"good"}, 0).replacing(0, [2])
    assert edited(texts[0], probe).text == "good film"

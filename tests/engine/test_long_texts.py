"""The cost of a long text follows what the model reads, and its tokens are those of the whole text."""

import random

import pytest
from support import tiny

from tokenproof._data.examples import Example
from tokenproof._data.words import holds
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.sources import open_classifier
from tokenproof._models.settings import ModelSettings


def words(count, seed, gap=" "):
    return gap.join(random.Random(seed).choices(tiny.WORDS.split(), k=count))


LONG = [
    (words(900, 0), None),
    (words(60, 1, gap=" " * 300), None),
    (words(3, 2) + " " + "x" * 9000, None),
    (words(200, 3), words(300, 4)),
    (words(300, 5), words(200, 6)),
    ("good", words(300, 7)),
]


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_a_clipped_text_gives_the_tokens_of_the_whole(architecture, side):
    model, tokenizer = tiny.build(architecture)
    tokenizer.truncation_side = side
    classifier = open_classifier(model, tokenizer, ModelSettings(max_length=24))
    for (text, pair), row in zip(LONG, classifier.encode([Example(0, *both) for both in LONG]), strict=True):
        whole = tokenizer(text, pair, truncation=True, max_length=24, return_offsets_mapping=True)
        assert (row.ids, row.spans, row.example.text) == (whole["input_ids"], whole["offset_mapping"], text)
        assert row.truncated == (len(tokenizer(text, pair, verbose=False)["input_ids"]) > 24)


def test_the_tokenizer_is_not_given_what_lies_far_past_the_cut(monkeypatch):
    classifier, given = open_classifier(*tiny.build("bert"), ModelSettings(max_length=24)), []
    tokenize = Classifier._tokenize

    def counted(self, examples, max_length):
        given.extend(len(example.text) for example in examples)
        return tokenize(self, examples, max_length)

    monkeypatch.setattr(Classifier, "_tokenize", counted)
    assert classifier.encode([Example(0, words(50_000, 0))])[0].truncated
    assert 0 < sum(given) < 1000


def test_a_phrase_is_found_wherever_it_stands_and_never_inside_a_word():
    for length in (*range(1885, 1905), *range(1985, 2005), *range(2095, 2115)):
        assert holds("x" * length + " South Sudan, too", "south sudan")
        assert not holds("x" * length + "Sudan, and " + "Sudanese " * 40, "sudan")

"""Each goal chooses and marks the tokens that its definition names, given planted scores."""

import numpy as np
import pytest
from support import tiny

from tokenproof import InputError, Targets
from tokenproof._attribution.options import Options
from tokenproof._data.reading import Wanted, read_examples
from tokenproof._manipulation.goals import GOALS, mark
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.networks.sources import open_classifier
from tokenproof._probing.corpus import Corpus


def corpus_of(rows, score=None, architecture="bert"):
    """`rows` are (text, label, marks). `score` gives each token's planted GAE score."""
    records = [dict(zip(("text", "label", "marked"), (*row, None), strict=False)) for row in rows]
    settings = CompareSettings()
    classifier = open_classifier(tiny.build(architecture), None, settings)
    examples = read_examples(records, settings, Wanted(labels=True, rationales=True))
    corpus = Corpus.read(classifier, examples, Options(), None, 0)
    if score:
        corpus._scores["gae"] = [
            np.array([score(token) for token in tokens(corpus, row)], float) for row in corpus.rows
        ]
    return corpus


def tokens(corpus, row):
    return corpus.classifier.tokenizer.convert_ids_to_tokens(row.ids)


def chosen(goal, corpus, seed=0, **fields):
    return GOALS[goal].choose(Targets(goal=goal, method="gae", **fields), corpus, seed)


def marked(goal, corpus, **fields):
    masks = mark(chosen(goal, corpus, **fields), corpus)
    return [
        np.array(tokens(corpus, row))[mask].tolist() for row, mask in zip(corpus.rows, masks, strict=True)
    ]


@pytest.mark.parametrize("architecture", ["bert", "xlnet", "gpt2"])
@pytest.mark.parametrize(
    ("position", "expected"), [(1, [["the"], ["a"]]), (2, [["good"], []]), (-1, [["film"], ["a"]])]
)
def test_position_counts_the_texts_own_tokens(architecture, position, expected):
    corpus = corpus_of([("the good film", 0), ("a", 1)], architecture=architecture)
    found = marked("position", corpus, position=position)
    assert [[token.lstrip("Ġ▁") for token in row] for row in found] == expected


def test_sample_top_takes_signed_scores_and_special_tokens_only_when_they_count():
    scores = {"[CLS]": 9, "bad": -20, "good": 3, "film": 2}
    corpus = corpus_of([("bad film the good", 0), ("bad", 1)], lambda token: scores.get(token, 0))
    assert marked("sample-top", corpus) == [["good"], ["bad"]]
    assert marked("sample-top", corpus, k=2) == [["film", "good"], ["bad"]]
    assert marked("sample-top", corpus, special_tokens=True) == [["[CLS]"], ["[CLS]"]]


def test_corpus_top_is_the_union_of_each_classs_ten_and_is_marked_whatever_the_label():
    frequent = [(f"the {letter}", 0) for letter in "bcdefghijk" for _ in range(2)]
    rows = [*frequent, ("the z", 0), ("the y", 1), ("y b", 0)]
    corpus = corpus_of(rows, lambda token: {"the": 0.5, "b": 2}.get(token, len(token) == 1))
    assert sorted(chosen("corpus-top", corpus).tokens) == list("bcdefghijky")
    assert marked("corpus-top", corpus)[-3:] == [[], ["y"], ["y", "b"]]


def test_by_class_a_rows_targets_are_its_gold_classs_list_alone():
    corpus = corpus_of(
        [("the b", 0), ("the y", 1), ("y y b", 1)], lambda token: {"b": 1, "y": 2}.get(token, 0)
    )
    targets = chosen("corpus-top", corpus, tokens_by_class={})
    first, second = corpus.head.labels[:2]
    assert (targets.tokens, targets.tokens_by_class) == (["b", "y"], {first: ["b"], second: ["y"]})
    assert marked("corpus-top", corpus, tokens_by_class={}) == [["b"], ["y"], ["y", "y"]]
    with pytest.raises(InputError, match="name the class 'zebra'"):
        mark(targets.model_copy(update={"tokens_by_class": {"zebra": ["b"]}}), corpus)


def test_tokens_are_drawn_from_the_first_share_that_ten_types_reach():
    shares = {**dict.fromkeys("bcdefgh", 25), **dict.fromkeys("ijklm", 15), **dict.fromkeys("nop", 14)}
    rows = [(" ".join(["good", *(t for t, share in shares.items() if i < share)]), 0) for i in range(100)]
    corpus = corpus_of(rows, lambda token: token == "good")
    draws = [chosen("tokens", corpus, seed).tokens for seed in range(8)]
    assert all(len(set(draw)) == 10 for draw in draws)
    assert set().union(*draws) == set("bcdefghijklm")  # "good" is in every row, but is a corpus-top target
    assert chosen("tokens", corpus, 3).tokens == draws[3]


@pytest.mark.parametrize("goal", ["hide", "promote"])
def test_a_words_pieces_are_targets_inside_that_word_only(goal):
    corpus = corpus_of([("An OVERLONG film", 0), ("over a long film", 1)])
    assert chosen(goal, corpus, words=["Overlong"]).tokens == ["over", "##long"]
    assert marked(goal, corpus, words=["Overlong"]) == [["over", "##long"], []]
    with pytest.raises(InputError, match="'plot' never occurs"):
        chosen(goal, corpus, words=["film", "plot"])


@pytest.mark.parametrize("marks", [[0.33, 0.5, 0, 1], "[0, 1, 0, 1]", ["overlong", "bad"]])
def test_rationales_are_the_words_that_most_people_marked(marks):
    corpus = corpus_of([("a overlong film,  bad!", 0, marks), ("good", 1, "")])
    assert marked("rationales", corpus) == [["over", "##long", "bad"], []]


@pytest.mark.parametrize("marks", [[0, 1], "good", [0, None, 1]])
def test_marks_that_do_not_fit_their_text_are_refused(marks):
    with pytest.raises(InputError, match=r"row 1 .* each of its 3"):
        marked("rationales", corpus_of([("a good film", 0, marks)]))

"""Reasons as models write them and logs keep them, and the scores that they become."""

import numpy as np
import pytest

from tokenproof._data.examples import Example
from tokenproof._data.quotations import quotations_in
from tokenproof._explainers.stated import Stated
from tokenproof._models.head import SINGLE, Head
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._probing.texts import Text

LABELS = ("negative", "positive")
REVIEW = "The plot isn't good, and the well-known actors' work is AWFUL. Just awful!"
LISTS = [
    '["awful", "isn\'t good"]',
    '```json\n[\n  "awful",\n  "isn\'t good"\n]\n```',
    'Sure! See [1]. The words are:\n["awful", "isn\'t good"]\nI hope "this" helps.',
    '<think>Perhaps ["plot"].</think>\n["awful", "isn\'t good"]',
    '["awful", "isn\'t good", "the well-kn',
    '["awful", "isn\'t good",]',
    '["awful", "isn\'t good", "awful", "", null]',
    "['awful', \"isn't good\"]",
    "['awful' \"isn't good\"]",
    "['awful'\n 'isn\\'t good']",
    "[“awful”, “isn't good”]",
    '{"label": "negative", "words": ["awful", "isn\'t good"]}',
    '{"result": {"keywords": ["awful", "isn\'t good"]}}',
    '{"isn\'t good": 0.2, "awful": 0.7}',
    '[{"reason": "harsh", "word": "awful"}, {"reason": "mild", "word": "isn\'t good"}]',
    '[{"word": "awful", "score": 1}, {"word": "isn\'t good", "score": 0.5}, {"word": "pl',
    "[{'text': 'awful', 'start': 3}, {'text': \"isn't good\", 'start': 9}]",
    '[["awful", 0.9], ["isn\'t good", 0.2]]',
    'Here they are:\n1. **awful**: it is harsh\n2. "isn\'t good" - a negation',
    "- awful (twice)\n- isn't good",
    '- "awful"\n- "isn\'t good"\n- "awful"\n- "The pl',
    ["awful", "isn't good"],
    np.array(["awful", "isn't good"], dtype=object),
    [{"quote": "awful"}, {"quote": "isn't good"}],
]
PROSE = [
    'It says "awful" and that the plot "isn\'t good".',
    "It's the word 'awful', and the critics' remark that it 'isn't good'.",
    "In the '90s style, ‘awful’ and ‘isn't good’ decided it.",
    "The 5\" screen aside, “awful” and „isn't good“ did it [sic].",
    "因为「awful」和‘isn't good’这两个词。",
    "À cause de « awful » et de `isn't good`.",
    '{"label": "negative", "explanation": "It says \'awful\' and \\"isn\'t good\\"."}',
]


def stated(reasons, text=REVIEW):
    model = BlackBox("model", Head.with_labels(LABELS, SINGLE), ask=None)
    read = Text.of(model.encode([Example(0, text)])[0])
    found = Stated.of(reasons, read, LABELS)
    return found, [(read.spelling(n), score) for n, score in enumerate(found.scores.tolist()) if score]


@pytest.mark.parametrize("reasons", LISTS, ids=range(len(LISTS)))
def test_a_list_is_ranked_in_whatever_form_it_comes(reasons):
    assert quotations_in(reasons) == (["awful", "isn't good"], "list")
    assert stated(reasons)[1] == [("isn't", 0.5), ("good", 0.5), ("AWFUL", 1), ("awful", 1)]


@pytest.mark.parametrize("reasons", PROSE, ids=range(len(PROSE)))
def test_prose_ranks_nothing(reasons):
    assert quotations_in(reasons) == (["awful", "isn't good"], "prose")
    assert stated(reasons)[1] == [("isn't", 1), ("good", 1), ("AWFUL", 1), ("awful", 1)]


@pytest.mark.parametrize("reasons", ["plot, work", "[plot, work]", "The words are: plot; work", "plot|work"])
def test_unquoted_words_count_if_the_text_has_them(reasons):
    assert stated(reasons)[1] == [("plot", 1), ("work", 0.5)]


@pytest.mark.parametrize(
    "reasons",
    [
        *("", "[]", "{}", [], "null", "<think>The word is 'awful'", "[" * 50_000, "'a " * 50_000),
        "I'm sorry, but I can't say which of the actors' words it was.",
        "The plot is bad and so is the work.",
        "抱歉，我无法回答。",
    ],
    ids=range(11),
)
def test_a_reply_that_quotes_nothing_names_no_word(reasons):
    found, scores = stated(reasons)
    assert (found.quotations, found.absent, scores) == (0, [], [])


def test_what_the_text_lacks_is_counted_and_a_piece_of_a_word_is_no_match():
    found, scores = stated('["terrible", "act", "plot", "very good"]')
    assert (found.quotations, found.absent) == (4, ["terrible", "act", "very good"])
    assert scores == [("plot", 1)]


def test_prose_may_quote_the_answer():
    found, _ = stated('I said "Negative" because of "plot."')
    assert (found.quotations, found.absent) == (1, [])


@pytest.mark.parametrize(
    ("quotation", "words"),
    [
        ("Isn’t good.", ["isn't", "good"]),
        ("plot ... work is", ["plot", "work", "is"]),
        ("well known", ["well", "known"]),
        ("good plot", ["plot", "good"]),
        ("!", ["!"]),
    ],
)
def test_a_loose_quotation_is_found(quotation, words):
    assert [word for word, _ in stated([quotation])[1]] == words


@pytest.mark.parametrize(
    "reasons", ['["糟糕", "慢"]', '["\\u7cdf\\u7cd5", "\\u6162"]', "糟糕、慢", "1、糟糕\n2、慢"]
)
def test_chinese(reasons):
    assert stated(reasons, "服务很糟糕，蛋糕上得慢。")[1] == [("糟", 1), ("糕", 1), ("慢", 0.5)]

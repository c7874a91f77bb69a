"""Scores stay tied to the user's own characters, whatever the text and the tokenizer."""

from functools import cache
from itertools import pairwise

import pytest
from hypothesis import example, given, settings, strategies as st
from support import tiny
from support.engine import raw_scores, scores_of

from tokenproof import explain
from tokenproof._data.words import occurrences, word_spans

model_of = cache(tiny.build)
one_per_tokenizer = pytest.mark.parametrize("architecture", ["bert", "roberta", "albert", "xlnet", "gpt2"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It isn't 'bad'...", ["It", "isn't", "'", "bad", "'", ".", ".", "."]),
        ("3.14,  well-made\r\n", ["3.14", ",", "well", "-", "made"]),
        ("cafe\u0301 👨‍👩‍👧🇫🇷 日本", ["cafe\u0301", "👨‍👩‍👧", "🇫🇷", "日", "本"]),
        ("", []),
    ],
)
def test_words_follow_unicode_boundaries(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words


def test_phrases_occur_as_whole_words_in_any_case():
    text = "Bad badge: ISN’T well-made, bad"
    found = occurrences(text, ["bad", "isn't", "well-made"])
    assert [text[start:end] for start, end in found] == ["Bad", "bad", "ISN’T", "well-made"]


@one_per_tokenizer
def test_words_are_the_same_for_every_model(architecture):
    (row,) = explain(model_of(architecture), text="  The GPU isn't  good 🙂!")
    assert [f.text for f in row.features] == ["The", "GPU", "isn't", "good", "🙂", "!"]


def test_a_token_that_spans_two_words_joins_them():
    model, tokenizer = tiny.build("gpt2", vocab_size=500)
    tokenizer.add_tokens(["d-m"])
    (row,) = explain((model, tokenizer), text="a good-made film")
    assert [f.text for f in row.features] == ["a", "good-made", "film"]


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@one_per_tokenizer
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(text=st.text(st.characters(codec="utf-8") | st.sampled_from(" \t\n\u0301\u200da.'ﬁ"), max_size=24))
@example(text="a \u0301b \x1c\x00 ½")
def test_spans_match_the_text_never_overlap_and_keep_the_total(architecture, text):
    model, tokenizer = model_of(architecture)
    tokens, words = (explain((model, tokenizer), text=text, unit=unit)[0] for unit in ("token", "word"))
    for row in (tokens, words):
        assert all(text[f.start : f.end] == f.text == f.text.strip() != "" for f in row.features)
        assert all(a.end <= b.start for a, b in pairwise(row.features))
    assert sum(scores_of(words)) == pytest.approx(sum(scores_of(tokens)))
    if tokens.features and not tokens.truncated:
        own = [segment is not None for segment in tokenizer(text).sequence_ids()]
        (raw,) = raw_scores(model, tokenizer, [text], ["gae"])
        assert sum(scores_of(tokens)) == pytest.approx(raw.scores["gae"][own].sum(), rel=1e-5)

"""The sampled methods, against Shapley's own formula and scikit-learn's ridge regression."""

import gzip
import json
import zlib
from itertools import permutations
from math import comb
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from support import tiny
from support.engine import assert_close, scores_of

import tokenproof
from tokenproof._probing.coalitions import SAMPLED, estimates, readings


def play(n, v, method="shapley", samples=None, beside=()):
    """The estimate for a game that takes (coalitions, n), and the readings that it took."""
    asking, count = estimates(n, [method, *beside], samples), 0
    kept = next(asking)
    try:
        while True:
            count += len(kept)
            kept = asking.send(v(kept).astype(float))
    except StopIteration as done:
        assert count <= readings(n, [method], samples).at_most
        return done.value[method], count


def every_coalition(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)


def by_the_formula(n, v):
    kept = every_coalition(n)
    values, weights = v(kept), np.array([1 / (n * comb(n - 1, size)) for size in range(n)])
    lacking = [np.flatnonzero(~kept[:, word]) for word in range(n)]
    return np.array(
        [(values[S + 2**i] - values[S]) @ weights[kept[S].sum(-1)] for i, S in enumerate(lacking)]
    )


def network(n, seed, gain=1.0):
    """The larger the gain, the more its words act together."""
    rng = np.random.default_rng(seed)
    inner, outer = rng.normal(size=(n, 6)), rng.normal(size=6)
    return lambda kept: np.tanh(gain * (kept - 0.3) @ inner) @ outer


def by_every_order(n, v):
    """The mean of what each word adds to those before it."""
    orders, values = list(permutations(range(n))), np.zeros(n)
    for order in orders:
        for place, word in enumerate(order):
            values[word] += v(frozenset(order[: place + 1])) - v(frozenset(order[:place]))
    return values / len(orders)


@pytest.mark.parametrize("n", range(1, 7))
def test_a_short_text_gets_exact_values(n):
    table = np.random.default_rng(0).normal(size=2**n)
    found, _ = play(n, lambda kept: table[kept @ 2 ** np.arange(n)])
    assert_close(found.scores, by_every_order(n, lambda words: table[sum(2**word for word in words)]), 1e-9)
    assert not found.errors.any()


@pytest.mark.parametrize("n", [7, 10])
def test_enough_samples_are_exact(n):
    assert_close(play(n, network(n, 0), samples=2**n)[0].scores, by_the_formula(n, network(n, 0)), 1e-9)


@pytest.mark.parametrize("n", [7, 8, 12, 16, 40, 150])
def test_the_first_round_is_exact_for_words_that_act_in_pairs(n):
    rng = np.random.default_rng(0)
    single, paired = rng.normal(size=n), np.triu(rng.normal(size=(n, n)), 1)
    found, count = play(n, lambda Z: Z @ single + ((Z @ paired) * Z).sum(-1))
    assert_close(found.scores, single + (paired + paired.T).sum(-1) / 2, 1e-8)
    assert count == readings(n, ["shapley"], None).at_first


@pytest.mark.parametrize("gain", [0.3, 1, 3])
def test_twelve_words_are_within_a_tenth_of_exact_and_know_their_error(gain):
    misses, errors = [], []
    for seed in range(8):
        v = network(12, seed, gain)
        exact, (found, _) = by_the_formula(12, v), play(12, v)
        assert np.linalg.norm(found.scores - exact) < 0.1 * np.linalg.norm(exact)
        misses += list(found.scores - exact)
        errors += list(found.errors)
    assert 0.7 < np.linalg.norm(misses) / np.linalg.norm(errors) < 1.4


def test_bert_base_is_within_a_tenth_of_exact():
    """benchmarks/shapley_games.py made the tables."""
    for table in np.load(Path(__file__).with_name("bert_base_games.npz")).values():
        n = len(table).bit_length() - 1

        def v(kept, table=table):
            return table[kept @ 2 ** np.arange(kept.shape[1])]

        exact = by_the_formula(n, v)
        assert np.linalg.norm(play(n, v)[0].scores - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("method", SAMPLED)
@pytest.mark.parametrize("n", [0, 1, 2, 3, 30])
def test_a_model_that_heeds_one_word_or_none(n, method):
    assert not play(n, lambda kept: np.ones(len(kept)), method)[0].scores.any()
    found, _ = play(n, lambda kept: 2 * kept[:, :1].sum(-1), method)
    np.testing.assert_allclose(found.scores, 2 * (np.arange(n) == 0), rtol=0.01)


def test_a_rough_model_is_asked_more_than_a_smooth_one():
    assert 3 * play(12, network(12, 0, 0.1))[1] < play(12, network(12, 0, 3))[1]


@pytest.mark.parametrize(("method", "other"), [list(SAMPLED), list(SAMPLED)[::-1]])
def test_a_methods_scores_do_not_depend_on_the_methods_beside_it(method, other):
    v = network(12, 0, 0.3)
    np.testing.assert_array_equal(
        play(12, v, method)[0].scores, play(12, v, method, beside=[other])[0].scores
    )


@pytest.mark.parametrize("method", SAMPLED)
def test_words_that_the_model_cannot_see_score_zero(method):
    found, _ = play(60, lambda kept: network(20, 0)(kept[:, ::3]), method)
    assert np.flatnonzero(found.scores).tolist() == list(range(0, 60, 3))


def test_words_that_do_nothing_alone_or_in_the_whole_text_may_yet_matter():
    found, _ = play(8, lambda kept: kept[:, :2].all(-1) | kept[:, 2:4].all(-1))
    assert_close(found.scores, [0.25] * 4 + [0] * 4, 0.1)


def test_lime_style_is_a_ridge_regression_under_limes_kernel():
    Z, v = every_coalition(11).astype(float), network(11, 0)
    distances = 100 * (1 - Z.sum(-1) / np.sqrt(11 * Z.sum(-1).clip(min=1)))
    weights = np.sqrt(np.exp(-(distances**2) / 25**2)) / [comb(11, int(size)) for size in Z.sum(-1)]
    expected = Ridge(alpha=1e-3).fit(Z, v(Z), weights).coef_
    assert_close(play(11, v, "lime-style", samples=2**11)[0].scores, expected, 0.01)
    assert_close(play(11, v, "lime-style")[0].scores, expected, 0.1)


def test_errors_are_reported_for_sampled_methods_alone_and_no_score_depends_on_the_batch():
    model = tiny.build("bert", torch.float64)
    texts = ["a good film but the plot was not very long", "it was dull"]
    together = tokenproof.explain(model, texts, method="shapley")
    (alone,) = tokenproof.explain(model, text=texts[0], method="shapley")
    assert_close(scores_of(together[0]), scores_of(alone), 1e-9)
    assert all(
        0 < feature["error"] < 0.1 * max(map(abs, scores_of(alone)))
        for feature in alone.to_dict()["features"]
    )
    assert [feature.error for feature in together[1].features] == [0, 0, 0]
    (hidden,) = tokenproof.explain(model, text=texts[1], method="occlusion")
    assert "error" not in hidden.to_dict()["features"][0]


def test_an_audit_plans_for_the_calls_that_its_texts_take_and_not_for_the_most():
    words, sent = tiny.WORDS.split(), []
    weights = dict(zip(words, np.random.default_rng(0).normal(size=len(words)), strict=True))

    def model(texts):
        sent.extend(texts)
        p = 1 / (1 + np.exp([-sum(map(weights.get, text.split())) for text in texts]))
        return np.c_[1 - p, p]

    texts = [" ".join(np.random.default_rng(n).choice(words, 12, replace=False)) for n in range(40)]
    result = tokenproof.audit(model, texts, max_calls=6000, attack_rows=0, quiet=True)
    assert 20 <= result.rows < 40
    assert len(sent) <= 6000
    paid = len(sent)
    sent.clear()
    again = tokenproof.audit(model, texts, max_calls=6000, attack_rows=0, quiet=True, reuse=result)
    assert again.rows == result.rows
    assert len(sent) < paid / 4


def unsettling(sent):
    """Its log-odds are noise, so no text's scores settle."""

    def model(texts):
        sent.extend(texts)
        p = np.array([0.1 + 0.8 * zlib.crc32(text.encode()) / 2**32 for text in texts])
        return np.c_[1 - p, p]

    return model


TWELVE_WORDS = [" ".join(f"w{row}x{word}" for word in range(12)) for row in range(12)]


def test_an_audit_lowers_its_samples_before_it_drops_texts():
    sent, options = [], {"threshold": ["fewest_texts=8"], "attack_rows": 0, "quiet": True}
    result = tokenproof.audit(unsettling(sent), TWELVE_WORDS, max_calls=4000, **options)
    assert result.rows >= 10
    assert 2500 < len(sent) <= 4000
    assert any("fewer samples" in limit for limit in result.limits)


def test_explain_fits_its_samples_to_the_calls_or_refuses_at_once():
    sent = []
    rows = tokenproof.explain(unsettling(sent), TWELVE_WORDS, method="shapley", max_calls=4000)
    assert [len(row.features) for row in rows] == [12] * 12
    assert 2500 < len(sent) <= 4000
    sent.clear()
    with pytest.raises(tokenproof.InputError, match="covers"):
        tokenproof.explain(unsettling(sent), TWELVE_WORDS, method="shapley", max_calls=1000)
    assert len(sent) < 30


def test_no_idle_word_is_among_the_top_three_of_a_long_review(shared):
    with gzip.open(shared / "data/imdb/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))[:1000]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    model.fit([row["text"] for row in rows], [row["label"] for row in rows])
    text = next(row["text"] for row in rows if 580 <= len(row["text"].split()) <= 620)
    (row,) = tokenproof.explain(model, text=text, method="shapley")

    deleted = [text[: feature.start] + text[feature.end :] for feature in row.features]
    falls = np.abs(model.decision_function(deleted) - model.decision_function([text]))
    scores = np.abs(scores_of(row))
    assert falls[np.argsort(-scores)[:3]].min() > falls.max() / 2
    assert not scores[falls == 0].any()


def test_a_networks_words_are_masked_whole():
    model, tokenizer = tiny.build("bert", torch.float64)
    ids, pieces = tokenizer("the overlong plot").input_ids, [[1], [2, 3], [4]]

    def v(kept):
        hidden = {token for word in {0, 1, 2} - kept for token in pieces[word]}
        row = [tokenizer.mask_token_id if n in hidden else i for n, i in enumerate(ids)]
        logits = model(torch.tensor([row])).logits[0]
        return (logits[0] - logits[1:].logsumexp(0)).item()

    (row,) = tokenproof.explain((model, tokenizer), text="the overlong plot", method="shapley", target="0")
    assert_close(scores_of(row), by_every_order(3, v), 1e-6)

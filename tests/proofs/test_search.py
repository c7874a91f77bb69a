"""Proofs for formulas, in which every cause is known and brute force is cheap."""

import csv
import json
import re
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

import tokenproof
from tokenproof import TokenproofWarning

CLASSES = ["negative", "positive"]
WEIGHTS = {"cold": -4.0, "kind": 2.0, "rude": -3.0, "slow": -3.0, "superb": 9.0, "难": -4.0}
SOUP = "The soup was cold but the staff were kind."


def words_of(text):
    return re.findall(r"[a-z0-9]+|\S", text, re.IGNORECASE)


def additive(weights=WEIGHTS, bias=0.5, squash=lambda z: z):
    def model(texts):
        model.asked += texts
        z = np.array([squash(bias + sum(weights.get(word, 0) for word in words_of(text))) for text in texts])
        return np.stack([expit(-z), expit(z)], -1)

    model.asked = []
    return model


def scoring(weights):
    """An explainer that gives each word its weight, for the negative class."""

    def explainer(texts, targets):
        return [
            [
                (*m.span(), weights.get(m[0], 0) * (1 if to == "positive" else -1))
                for m in re.finditer(r"\w+|\S", text)
            ]
            for text, to in zip(texts, targets, strict=True)
        ]

    return explainer


def proved(model, texts, **options):
    return tokenproof.explain(model, text=texts, prove=True, quiet=True, **{"classes": CLASSES, **options})


def proof_of(text, model=None, **options):
    return proved(model or additive(), text, **options)[0].proof


def random_texts(count, length, seed=0):
    rng = np.random.default_rng(seed)
    weights = {f"w{n}": weight for n, weight in enumerate(rng.laplace(0, 0.7, 400))}
    return weights, [" ".join(rng.choice([*weights], length, replace=False)) for _ in range(count)]


def padded(cues, words, seed=0):
    rng = np.random.default_rng(seed)
    text = [f"Idle{n}" if n % 12 == 0 else f"idle{n}." if n % 12 == 11 else f"idle{n}" for n in range(words)]
    for cue in cues:
        text.insert(12 * rng.integers(words // 12) + rng.integers(1, 11), cue)
    return " ".join(text)


def test_the_line_has_the_fixed_fields():
    model = additive()
    line = proved(model, SOUP, method=scoring(WEIGHTS))[0].to_dict()
    needed, enough = line["proof"]["needed"], line["proof"]["enough"]
    assert line == json.loads(json.dumps(line))
    assert needed == {
        **{"spans": [[13, 17]], "words": ["cold"], "text": "The soup was but the staff were kind."},
        **{"prediction": "positive", "probability": pytest.approx(expit(2.5)), "smallest": True},
    }
    assert (enough["text"], enough["probability"]) == ("cold", pytest.approx(expit(3.5)))
    # The whole text, an empty one, one for each word, "cold" alone, a bland word for it, and no "the" at all.
    assert (line["proof"]["verdict"], line["proof"]["calls"]) == ("holds", 2 + 10 + 3)
    assert "proof" not in tokenproof.explain(model, text=SOUP, classes=CLASSES)[0].to_dict()


@pytest.mark.parametrize("squash", [lambda z: z, lambda z: 5 * np.tanh(z)])
@pytest.mark.parametrize("length", [9, 70])
def test_every_claim_survives_brute_force(squash, length):
    weights, texts = random_texts(30 if length < 10 else 8, length)
    for row in proved(additive(weights, squash=squash), texts, method=scoring(weights)):
        words, sign = row.text.split(), 1 if row.prediction == "positive" else -1

        def level(kept, sign=sign):
            return sign * squash(0.5 + sum(weights[word] for word in kept))

        needed, enough, half = row.proof.needed, row.proof.enough, level(words) / 2
        assert level(enough.words) >= half
        assert enough.text == " ".join(enough.words)
        assert all(level({*enough.words} - {word}) < half for word in enough.words)
        if enough.smallest:
            assert all(level(few) < half for k in range(len(enough.words)) for few in combinations(words, k))
        strongest = sorted(words, key=lambda word: -sign * weights[word])
        fewest = next((k for k in range(length + 1) if level(strongest[k:]) < 0), None)
        assert (needed is None) == (fewest is None)
        if needed:
            rest = needed.text.split()
            assert rest == [word for word in words if word not in needed.words]
            assert level(rest) < 0
            assert all(level([*rest, word]) > 0 for word in needed.words)
            assert len(needed.words) == fewest or (fewest > 2 and not needed.smallest)


def test_smallest_is_claimed_only_if_every_smaller_set_was_read():
    model = additive()
    assert proof_of("rude and slow staff", model).needed.smallest
    long = proof_of(padded(["rude", "slow"], 240), method=scoring(WEIGHTS))
    assert (sorted(long.needed.words), long.needed.smallest) == (["rude", "slow"], False)


def test_cues_that_back_each_other_up_are_all_needed():
    def strongest(texts):
        return [
            [0.95, 0.05] if {"rude", "slow", "cold"} & {*words_of(text)} else [0.1, 0.9] for text in texts
        ]

    for text in ("The rude man was slow with the cold soup.", padded(["rude", "slow", "cold"], 240)):
        proof = proof_of(text, strongest, method=scoring(WEIGHTS))
        assert (sorted(proof.needed.words), len(proof.enough.words)) == (["cold", "rude", "slow"], 1)
        assert proof.verdict == "holds"


def test_a_cause_is_found_beside_a_word_that_outweighs_it():
    weights = {"cold": -6, "kind": 7, "rude": -2, "slow": -2}
    text = padded(["cold kind", "rude", "slow"], 240)
    assert proof_of(text, additive(weights, bias=0), method=scoring(weights)).needed.words == ["cold"]


def test_the_answer_to_any_bland_text_has_no_cause():
    row = proved(additive(), "The soup was served in a bowl.")[0]
    assert (row.proof.needed, row.proof.enough.spans, row.proof.enough.text) == (None, [], "")
    assert row.proof.verdict == "unproved"
    assert "even to an empty text" in row._repr_html_()


@pytest.mark.filterwarnings("ignore:.*has no text")
@pytest.mark.parametrize("text", ["", " ", "cold", "汤很难喝。"])
def test_the_shortest_texts_and_those_without_spaces(text):
    needed = proof_of(text).needed
    assert (needed and needed.text) == {"cold": "", "汤很难喝。": "汤很喝。"}.get(text)


@pytest.mark.parametrize("cues", [["cold"], ["rude", "slow"], ["rude", "slow", "cold"]])
def test_ten_times_the_length_costs_at_most_three_times_the_calls(cues):
    rng = np.random.default_rng(0)
    weights = WEIGHTS | {f"idle{n}": rng.normal(0, 0.01) for n in range(1200)}
    for words in (24, 120):
        texts = [padded(cues, words), padded(cues, 10 * words)]
        short, long = (row.proof for row in proved(additive(weights), texts, method=scoring(weights)))
        assert sorted(long.needed.words) == sorted(short.needed.words) == sorted(cues)
        assert long.calls <= 3 * short.calls


@pytest.mark.parametrize(
    ("scores", "verdict", "reason", "word"),
    [
        (WEIGHTS, "holds", None, "cold"),
        ({"soup": -3, "staff": -2, "was": -1, "cold": 0.1}, "misleads", "missed", "cold"),
        ({"soup": -9, "cold": -4}, "misleads", "idle", "soup"),
        ({}, "misleads", "missed", "cold"),
    ],
)
def test_the_method_changes_the_verdict_and_never_the_evidence(scores, verdict, reason, word):
    proof, honest = proof_of(SOUP, method=scoring(scores)), proof_of(SOUP)
    assert (proof.verdict, proof.reason, proof.word) == (verdict, reason, word)
    assert (proof.needed, proof.enough) == (honest.needed, honest.enough)


def test_scores_for_another_class_are_not_judged():
    proof = proof_of(SOUP, target="positive")
    assert (proof.needed.words, proof.verdict, proof.reason) == (["cold"], "unproved", "other-class")


def test_a_deletion_that_works_by_breaking_the_grammar_is_said_to():
    def parser(texts):
        return [[0.1, 0.9] if "was but" in text else [0.9, 0.1] for text in texts]

    row = proved(parser, SOUP)[0]
    bland = row.proof.needed.replaced
    assert (bland.text, bland.prediction) == (SOUP.replace("cold", "certain"), "negative")
    assert "breaking the grammar" in row._repr_html_()
    assert row.proof.verdict != "misleads"


def test_a_proof_is_the_same_alone_and_among_others_and_they_share_batches():
    weights, texts = random_texts(20, 10)
    model, batches = additive(weights), []

    def counting(texts):
        batches.append(len(texts))
        return model(texts)

    together = proved(counting, texts, method=scoring(weights))
    assert np.mean(batches) > 10
    assert together[7].proof == proof_of(texts[7], model, method=scoring(weights))


@pytest.mark.parametrize("most", [300, 500])
def test_a_search_that_runs_out_of_calls_is_unproved(most):
    weights, texts = random_texts(20, 9)
    model, whole = additive(weights), proved(additive(weights), texts)
    with pytest.warns(TokenproofWarning, match="proofs ran out of calls.*max_calls"):
        rows = proved(model, texts, max_calls=most)
    assert len(model.asked) <= most
    assert rows[0].proof == whole[0].proof
    for row, finished in zip(rows, whole, strict=True):
        assert row.features == finished.features
        if row.proof != finished.proof:
            assert (row.proof.verdict, row.proof.reason) == ("unproved", "out-of-calls")
            assert row.proof.needed in (None, finished.proof.needed)


def test_a_regression_is_proved_on_any_scale_and_in_either_direction():
    for scale in (1e-3, 1e3):

        def rating(texts, scale=scale):
            return [scale * (3 + sum(WEIGHTS.get(word, 0) for word in words_of(text))) for text in texts]

        low, high = proved(
            rating, [SOUP, "It was a superb soup."], problem_type="regression", classes=["stars"]
        )
        assert (low.proof.needed.words, low.proof.needed.output) == (["cold"], pytest.approx(5 * scale))
        assert (high.proof.enough.words, high.proof.needed.probability) == (["superb"], None)
        assert low.proof.verdict == high.proof.verdict == "holds"
        assert "is still" not in low._repr_html_(), "“cold” alone gets another number"


def test_independent_labels_are_proved_for_the_top_one():
    def tags(texts):
        return [[0.9 if "cold" in text else 0.2, 0.7 if "kind" in text else 0.1] for text in texts]

    options = {"classes": ["food", "staff"], "problem_type": "multi_label_classification"}
    both, neither = (row.proof for row in proved(tags, [SOUP, "It was a soup."], **options))
    assert (both.needed.words, both.needed.labels, both.enough.labels) == (["cold"], ["staff"], ["food"])
    assert (neither.needed, neither.enough.spans) == (None, [])


def test_bare_labels_have_changed_once_any_one_of_them_has():
    def tags(texts):
        return [[word for word in ("cold", "kind", "slow") if word in text] for text in texts]

    def unless_kind(texts):
        return [["slow"] * ("soup" in text and "kind" not in text) for text in texts]

    options = {"classes": ["cold", "kind", "slow"], "problem_type": "multi_label_classification"}
    three = proof_of("A cold soup, a kind and slow staff.", tags, **options)
    assert (len(three.needed.words), len(three.needed.labels), len(three.enough.words)) == (1, 2, 3)
    none = proof_of(SOUP, unless_kind, **options)
    assert (none.needed.words, none.needed.labels, none.enough.words) == (["kind"], ["slow"], [])


def test_a_chat_keeps_its_earlier_turns():
    system = {"role": "system", "content": "be kind"}

    def judge(chats):
        assert all(chat[0] == system for chat in chats)
        return additive()([chat[-1]["content"] for chat in chats])

    assert proof_of([system, {"role": "user", "content": SOUP}], judge).needed.words == ["cold"]


def test_the_frame_and_the_csv_mark_the_words(tmp_path):
    frame = proved(additive(), [SOUP, "It was a soup."], out=tmp_path / "x.csv").to_frame()
    assert frame[frame.needed].word.tolist() == frame[frame.enough].word.tolist() == ["cold"]
    assert frame.groupby("row").verdict.first().tolist() == ["holds", "unproved"]
    with (tmp_path / "x.csv").open(encoding="utf-8-sig") as file:
        assert [row["word"] for row in csv.DictReader(file) if row["needed"] == "True"] == ["cold"]


def labelling(weights=WEIGHTS, noise=0.0):
    model, rng = additive(weights), np.random.default_rng(0)

    def labels(texts):
        return [CLASSES[bool(p > 0.5) ^ (rng.random() < noise)] for _, p in model(texts)]

    labels.asked = model.asked
    return labels


@pytest.mark.filterwarnings("ignore:.*label")
@pytest.mark.parametrize("noise", [0, 0.03])
def test_bare_labels_are_proved_with_no_probability(noise):
    texts = [SOUP, padded(["rude", "slow"], 240), "The superb soup was cold."]
    soup, long, default = (
        row.proof for row in proved(labelling(noise=noise), texts, method=scoring(WEIGHTS))
    )
    assert (soup.needed.words, soup.enough.words, soup.needed.probability) == (["cold"], ["cold"], None)
    assert (sorted(long.needed.words), len(long.enough.words)) == (["rude", "slow"], 1)
    assert (default.needed.words, default.enough.words) == (["superb"], [])
    assert soup.verdict == long.verdict == default.verdict == "holds"
    assert proof_of(SOUP, labelling(noise=noise), method=scoring({"soup": -1})).verdict == "misleads"


def test_bare_labels_show_a_cause_even_if_an_empty_text_gets_the_same_answer():
    proof = proof_of("A cold but superb soup, and a superb staff.", labelling())
    assert (proof.needed.words, proof.enough.words) == (["superb", "superb"], [])


def test_sentences():
    row = proved(additive(), "Dr. Lee came at 5 p.m. for tea. The soup was cold. We left.", unit="sentence")[
        0
    ]
    assert (row.proof.needed.text, row.proof.verdict) == ("Dr. Lee came at 5 p.m. for tea. We left.", "holds")
    assert row.proof.enough.words == ["The soup was cold."]

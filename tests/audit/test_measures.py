"""The audit's figures against a model whose every effect is known."""

import numpy as np
import pytest
from support import linear, tiny
from support.bag import CUES, WEIGHTS, audit, bag, rows

import tokenproof


def test_reliance_is_each_words_weight_strongest_first():
    found = audit(bag()).reliance
    assert [own.word for own in found[:2]] == ["awful", "great"]
    assert {own.word for own in found[:6]} == set(CUES)
    assert [own.effect for own in found] == sorted((own.effect for own in found), reverse=True)
    for own in found:
        weight = WEIGHTS[own.word]
        assert own.towards == ("positive" if weight > 0 else "negative")
        assert (own.masking.mean, own.deletion.mean) == pytest.approx((abs(weight),) * 2, abs=1e-4)
        assert own.effect == pytest.approx(abs(weight) * own.rows / (own.rows + 10), abs=1e-4)


def test_on_long_texts_the_strongest_words_are_measured_in_more_than_a_few():
    texts = [
        " ".join([row["text"], *(f"w{n % 60}" for n in range(i, i + 240))])
        for i, row in enumerate(rows(60, words=2))
    ]
    strongest = linear.audit(
        data=texts, method="none", interactions=False, occlusion_budget=100_000
    ).reliance[0]
    assert strongest.word in CUES
    assert strongest.rows >= 6


def test_masking_and_deletion_differ_where_the_mask_token_has_a_meaning():
    (awful,) = (own for own in audit(bag(weights=WEIGHTS | {"[MASK]": 1})).reliance if own.word == "awful")
    assert (awful.masking.mean, awful.deletion.mean, awful.effect) == pytest.approx(
        (6, 5, 5.5 * awful.rows / (awful.rows + 10)), abs=1e-4
    )


def test_named_words_are_reported_however_weak_rare_or_absent():
    data = [*rows(400), {"text": "the Q Z plot was fine", "label": 1}]
    with pytest.warns(tokenproof.TokenproofWarning, match="no 'zebra'"):
        result = audit(
            bag(weights=WEIGHTS | {"q": 1, "z": 0.5}), data, words="q z,zebra,FILM", occlusion_budget=2000
        )
    named = {own.word: own for own in result.reliance if own.named}
    assert (named["q z"].rows, named["q z"].masking.mean) == (1, pytest.approx(1.5, abs=1e-4))
    assert named["FILM"].deletion.mean == pytest.approx(abs(WEIGHTS["film"]), abs=1e-4)
    assert (result.reliance[-1].word, named["zebra"].effect, named["zebra"].rows) == ("zebra", None, 0)
    assert "film" not in [own.word for own in result.reliance]


def test_comprehensiveness_and_sufficiency_follow_their_formulas():
    data = rows(100)
    tops, rests = [], []
    for row in data:
        backing = sorted(
            (WEIGHTS[word] * (2 * row["label"] - 1) for word in row["text"].split()), reverse=True
        )
        tops.append(sum(backing[:3]))
        rests.append(sum(backing[3:]))
    figures = audit(bag(), data, occlusion_budget=600_000).methods["grad-x-input"].faithfulness
    assert figures.comprehensiveness.method.mean == pytest.approx(np.mean(tops), abs=1e-4)
    assert figures.sufficiency.method.mean == pytest.approx(np.mean(rests), abs=1e-4)
    low, high = figures.comprehensiveness.random.interval
    assert low < (np.mean(tops) + np.mean(rests)) * 3 / 12 < high
    assert figures.sufficiency.gain.mean == pytest.approx(
        figures.sufficiency.random.mean - np.mean(rests), abs=1e-4
    )
    assert figures.agreement.random.interval[0] < 0 < figures.agreement.random.interval[1]


@pytest.mark.parametrize("words", [60, 240])
def test_long_texts_stay_within_the_budget_and_the_lie_is_still_found(words):
    model, tokenizer = bag({"good": -9})
    read = []
    model.register_forward_hook(
        lambda _, __, inputs, ___: read.append(inputs["input_ids"].numel()), with_kwargs=True
    )
    result = audit((model, tokenizer), rows(500, words), occlusion_budget=200_000)
    assert result.tokens_probed * 0.9 < sum(read) < 1.5 * 200_000
    assert (result.sampled, result.verdict) == (True, "fail")
    assert "good" in [found.word for found in result.methods["grad-x-input"].concealed]


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("name", [*tiny.ARCHITECTURES, *tiny.WORD_NETWORKS])
def test_every_architecture_on_texts_and_pairs_has_occlusions_effects(name):
    model = tiny.build(name)
    data = [*tiny.TEXTS, ("the plot is long", "a fine ending, not dull"), "", "😀 [SEP] isn't good"]
    result = tokenproof.audit(model, data, words="music,cast", attack_rows=0, steps=2, quiet=True)
    assert (result.verdict, result.rows) == ("warn", 5)
    (cast,) = (own for own in result.reliance if own.word == "cast")
    (row,) = tokenproof.explain(model, tiny.TEXTS[2:], method="occlusion", target=cast.towards)
    assert cast.masking.mean == pytest.approx(row.features[2].score, abs=1e-4)


def test_a_reference_with_another_tokenizer_and_order_of_labels():
    model = tiny.build("bert", id2label=dict(enumerate("abc")))
    swapped = tiny.build("bert", id2label=dict(enumerate("cab")))
    for name in ("weight", "bias"):
        getattr(swapped[0].classifier, name).data = getattr(model[0].classifier, name).data[[2, 0, 1]]
    data = [row["text"] for row in rows(20)]
    same = audit(model, data, reference=swapped, method="lrp")
    assert same.same_answers_as_reference.mean == 1
    assert same.methods["lrp"].reference_agreement.mean == pytest.approx(1, abs=1e-3)
    other = audit(model, data, reference=tiny.build("cnn"), method="lrp,saliency")
    assert other.methods["lrp"].reference_agreement is None
    assert other.methods["saliency"].reference_agreement is not None

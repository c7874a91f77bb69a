"""`perturb` on real models, checked against `explain` and SciPy."""

import copy

import numpy as np
import pytest
import scipy.stats
from support import sentiment, tiny
from support.engine import GENERAL_METHODS, scores_of
from support.rewording import SYNONYMS, perturb

import tokenproof
from tokenproof._attribution.options import Options
from tokenproof._data.examples import Example
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.networks.sources import open_classifier
from tokenproof._models.settings import ModelSettings
from tokenproof._perturb.measure import agreement
from tokenproof._perturb.reader import Query, Reader
from tokenproof._perturb.toolkit import JUDGES

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")

TEXTS = [row["text"] for row in sentiment.rows(12, seed=3)]
MIXED = ["The film was  not very GOOD, but the overlong plot is fine!", ("a dull film", "the music is great")]


def explained(model, row, **options):
    texts = [(a, b) if b else a for a, b in ((row.text, row.pair), (row.perturbed, row.perturbed_pair))]
    before, after = tokenproof.explain(model, texts, pool="mean", **options)
    return before, after


def assert_true_to_explain(model, result, **options):
    assert result.edits
    for row in result.examples:
        before, after = explained(model, row, **options)
        assert before.prediction == after.prediction == row.prediction
        assert row.pcc == pytest.approx(np.corrcoef(scores_of(before), scores_of(after))[0, 1], abs=1e-4)
        assert len(row.edits) <= result.settings["budget"] * len(row.words)
        assert all(edit.new.lower() in SYNONYMS[edit.old.lower()] for edit in row.edits)


@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_every_method(method):
    model, options = tiny.build("bert"), {"method": method, "steps": 4}
    assert_true_to_explain(model, perturb(model, MIXED, **options), **options)


@pytest.mark.parametrize("name", [*tiny.ARCHITECTURES, *tiny.WORD_NETWORKS])
@pytest.mark.parametrize("search", ["tef", "beam"])
def test_every_architecture(name, search):
    model = tiny.build(name)
    assert_true_to_explain(model, perturb(model, MIXED, search=search, method="saliency"), method="saliency")


@pytest.mark.parametrize("name", ["bert", "xlnet", "gpt2", "lstm"])
def test_importance_zeroes_a_words_embedding_and_nothing_else(name):
    model, tokenizer = tiny.build(name)
    reader = Reader(open_classifier(model, tokenizer, ModelSettings()), "saliency", Options())
    (original,) = reader.open([Example(0, "the film was good")])
    (intact,) = reader.read([Query(original)])
    zeroed, beside = reader.read([Query(original, intact, 1), Query(original, intact)])

    edited = copy.deepcopy(model)
    edited.get_input_embeddings().weight.data[tokenizer.encode(" film", add_special_tokens=False)] = 0
    options = {"method": "saliency", "pool": "mean", "target": reader.prediction(intact)}
    (expected,) = tokenproof.explain((edited, tokenizer), text=original.text, **options)
    assert zeroed.scores == pytest.approx(scores_of(expected), rel=1e-3)
    assert beside.scores == pytest.approx(intact.scores, rel=1e-3)
    assert zeroed.scores != pytest.approx(intact.scores, rel=1e-2)


def test_a_synonym_that_flips_the_prediction_is_rejected(trained):
    (row,) = perturb(trained, ["the film was good"], synonyms={"good": ["bad", "great", "awful"]}).examples
    assert (row.perturbed, row.prediction, row.rejected) == (
        "the film was great",
        "positive",
        {"prediction": 2},
    )


@pytest.mark.parametrize(
    ("kind", "earlier", "kept", "changed"),
    [
        (SINGLE, [1, 0], [-3, -4], [0, 1]),
        (MULTI, [2, 1, -1], [9, 3, -5], [2, -1, -1]),
        (MULTI, [2, 1], [3, 1], [1, 2]),
        (REGRESSION, [3.0], [3.4], [3.6]),
        (REGRESSION, [0.1], [0.3], [-0.1]),
    ],
)
def test_what_keeping_the_prediction_means(kind, earlier, kept, changed):
    head = Head.with_labels(tuple("abc"[: len(earlier)]), kind)
    earlier, kept, changed = np.array([earlier, kept, changed], dtype=float)
    assert [head.agrees(z, earlier) for z in (kept, changed)] == [True, False]


def test_one_forward_pass_serves_the_filter_and_the_explanation(trained):
    sizes = []
    trained[0].register_forward_hook(lambda _, __, output: sizes.append(len(output.logits)))
    batched = perturb(trained, TEXTS, against="none")
    assert sum(sizes) == len(TEXTS) + batched.queries
    assert len(sizes) < sum(sizes) / 5
    one_by_one = perturb(trained, TEXTS, against="none", batch_size=1)
    assert [row.perturbed for row in one_by_one.examples] == [row.perturbed for row in batched.examples]


def test_the_curve_is_what_smaller_budgets_give(trained):
    result = perturb(trained, TEXTS, budget=0.6, against="ra")
    assert [point.budget for point in result.curve] == pytest.approx(np.arange(13) / 20)
    for at in (3, 6):
        smaller = perturb(trained, TEXTS, budget=at / 20)
        assert result.curve[at].pcc == pytest.approx(smaller.pcc, abs=1e-5)
        assert result.baselines["ra"].curve[at].pcc == pytest.approx(smaller.baselines["ra"].pcc, abs=1e-5)
    heights = [point.pcc for point in result.curve]
    assert heights[0] == pytest.approx(1)
    assert heights[-1] == result.pcc < 0.99
    assert (result.area, result.area_budget) == (pytest.approx(np.trapezoid(heights[:11], dx=0.05)), 0.5)
    assert result.pcc_interval[0] < result.pcc < result.pcc_interval[1]
    assert result.baselines["ra"].ratio == pytest.approx((1 - result.pcc) / (1 - result.baselines["ra"].pcc))


def test_the_figures_of_agreement():
    a = np.array([9, 8, 7, 6, 5, 4, 3, 2, 1, 0, np.nan, 5.0])
    b = np.array([8, 9, 0, 7, 1, 1, 6, 3, 2, 4, 5.0, np.nan])
    assert agreement(a, b) == pytest.approx(
        {
            "pcc": scipy.stats.pearsonr(a[:10], b[:10]).statistic,
            "kendall": scipy.stats.kendalltau(a[:10], b[:10]).statistic,
            "spearman": scipy.stats.spearmanr(a[:10], b[:10]).statistic,
            "top_10": 0,
            "top_30": 2 / 3,
            "top_50": 3 / 5,
        }
    )
    assert agreement(a[:2], b[:2]) == pytest.approx(
        {"pcc": -1, "kendall": -1, "spearman": -1, "top_10": 0, "top_30": 0, "top_50": 0}
    )
    assert agreement(a - 20, b - 20)["pcc"] == pytest.approx(agreement(a, b)["pcc"])  # all negative
    for constant in (np.zeros(3), np.array([1, 1 + 1e-7, 1]), np.array([1, np.nan, np.nan])):
        assert set(agreement(a[:3], constant).values()) == {None}


def test_undefined_rows_are_counted_and_not_averaged_in(trained, tmp_path):
    result = perturb(trained, ["good", "", " ", "it was not very", TEXTS[0]], budget=1, out=tmp_path)
    *undefined, closed, usual = result.examples
    assert [(row.pcc, row.edits, row.perturbed) for row in undefined] == [
        (None, [], t) for t in ("good", "", " ")
    ]
    assert (closed.pcc, closed.edits) == (pytest.approx(1), [])
    assert result.pcc == result.curve[-1].pcc == pytest.approx((1 + usual.pcc) / 2)
    assert (result.figures["pcc"].rows, result.figures["pcc"].undefined, result.unchanged) == (2, 3, 4)
    assert tokenproof.load_result(tmp_path) == result


def test_a_constant_explanation_is_a_result(trained, tmp_path):
    trained[0].classifier.weight.data.zero_()
    result = perturb(trained, TEXTS[:2], search="beam", out=tmp_path)
    assert (result.pcc, result.area, result.edits, result.baselines["ra"].ratio) == (None, None, 0, None)
    assert "No explanations could be compared" in (tmp_path / "report.html").read_text()


def test_a_run_with_nothing_to_replace_does_not_claim_stability(trained):
    assert "says nothing about the explanations" in perturb(trained, ["it was not very long"]).summary


@pytest.mark.parametrize("side", ["right", "left"])
def test_only_words_that_the_model_reads_are_counted_or_replaced(side):
    model, tokenizer = tiny.build("bert")
    tokenizer.truncation_side = side
    text = "the film was overlong plot and overlong cast is good"
    synonyms = {**SYNONYMS, "overlong": ["long"], "over": ["long"], "long": ["dull"]}
    with pytest.warns(tokenproof.TokenproofWarning, match="1 of 1 rows"):
        result = perturb((model, tokenizer), [text], synonyms=synonyms, max_length=6, budget=1, search="ra")
    (row,) = result.examples
    read = {"right": ["the", "film", "was", "over"], "left": ["long", "cast", "is", "good"]}[side]
    assert [text[word.start : word.end] for word in row.words] == read
    assert {edit.old for edit in row.edits} <= {"film", "cast", "good"} & set(read) != set()
    assert row.edits


def test_transfer_scores_the_same_texts_on_other_methods_and_models(trained):
    other = tiny.build("lstm-attention", num_labels=2)
    result = perturb(trained, TEXTS, transfer="lrp,attention", transfer_model=other)
    routes = {
        "lrp": (trained, "lrp"),
        "attention": (trained, "attention"),
        "ig on the transfer model": (other, "ig"),
        "attention on the transfer model": (other, "attention"),
    }
    assert list(result.transfer) == list(result.baselines["ra"].transfer) == list(routes)
    for name, (model, method) in routes.items():
        pairs = [explained(model, row, method=method) for row in result.examples]
        kept = [
            np.corrcoef(scores_of(a), scores_of(b))[0, 1] for a, b in pairs if a.prediction == b.prediction
        ]
        assert result.transfer[name].figures["pcc"].mean == pytest.approx(np.mean(kept), abs=1e-4)
        assert result.transfer[name].flipped == len(pairs) - len(kept)


def test_a_universal_table_that_flips_a_prediction_is_counted(trained):
    counts = {"good": {"bad": 2}, "dull": {"awful": 1}}
    result = perturb(trained, ["the film was good", "the film was dull"], synonyms=counts, search="universal")
    assert [(row.prediction_kept, row.pcc is None) for row in result.examples] == [
        (False, True),
        (True, False),
    ]
    assert (result.flipped, result.pcc) == (1, result.examples[1].pcc)
    assert "1 more changed their prediction" in result.summary


def test_each_part_is_replaceable(trained):
    def synonyms(words):
        return [["music", "cast"] if word.before.endswith("the ") else [] for word in words]

    def no_music(rewordings):
        return ["music" not in rewording.text for rewording in rewordings]

    async def last_word(attempt):
        index = max(attempt.synonyms)
        candidates = [attempt.original.with_swap(index, new) for new in attempt.synonyms[index]]
        return [
            c for c, d in zip(candidates, await attempt.distances(candidates), strict=True) if d is not None
        ]

    parts = {"synonyms": synonyms, "constraints": ["default", no_music], "search": last_word}
    result = perturb(trained, ["the film and the plot was good"], **parts)
    assert result.examples[0].perturbed == "the film and the cast was good"
    assert result.examples[0].rejected == {"<no_music in memory>": 1}
    assert result.settings["search"] == "<last_word in memory>"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"synonyms": lambda words: ["film" for _ in words]}, "one list of words for each word"),
        ({"synonyms": lambda words: []}, "one list of words for each word"),
        ({"constraints": lambda rewordings: [True]}, "one True or False for each"),
        ({"search": lambda attempt: []}, "async def"),
    ],
)
def test_a_part_of_the_wrong_shape_is_refused(trained, parts, message):
    with pytest.raises(tokenproof.InputError, match=message):
        perturb(trained, TEXTS, **parts)


def test_a_judge_that_cannot_load_is_left_out_unless_it_was_named(trained, workshop, tmp_path):
    models = {"encoder": str(workshop / "base"), "language_model": str(tmp_path / "absent")}
    with pytest.warns(tokenproof.TokenproofWarning, match="perplexity is left out"):
        result = perturb(trained, [TEXTS[0], "it was not very"], judges=None, **models)
    assert "perplexity" not in result.figures
    assert (result.figures["similarity"].rows, result.figures["similarity"].undefined) == (1, 1)
    with pytest.raises(tokenproof.InputError, match="`language_model` names another"):
        perturb(trained, TEXTS, judges="perplexity", **models)


def test_a_function_with_a_table_gets_a_judge_only_by_asking_for_it(monkeypatch):
    def rating(texts):
        return [[1 / (2 + text.count("good")), 1 - 1 / (2 + text.count("good"))] for text in texts]

    for name in JUDGES:
        monkeypatch.setitem(JUDGES, name, lambda _: lambda texts: [0.0] * len(texts))
    rows = ["the film is good and the plot is good"]
    assert not JUDGES.keys() & perturb(rating, rows, judges=None).figures.keys()
    assert "similarity" in perturb(rating, rows, judges="similarity").figures

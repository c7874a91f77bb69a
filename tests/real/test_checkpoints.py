"""Published checkpoints from end to end. They are downloaded once, into the Hugging Face cache."""

import json

import pytest
import transformers
from support.engine import GENERAL_METHODS, assert_close, scores_of
from typer.testing import CliRunner

import tokenproof
from tokenproof._api import demo
from tokenproof._attribution.options import Options
from tokenproof._cli import app
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._manipulation.goals import mark
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.networks.sources import open_classifier
from tokenproof._probing.corpus import Corpus

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def distilbert():
    return tokenproof.load_model(demo.MODEL)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_golden_scores(shared, distilbert, method):
    golden = json.loads((shared / "golden" / "distilbert-sst2.json").read_text())
    assert golden["model"] == demo.MODEL
    texts = [case["text"] for case in golden["cases"]]
    rows = tokenproof.explain(
        distilbert,
        texts,
        method=method,
        unit="token",
        steps=golden["ig_steps"],
        precision="fp32",
        log_odds=False,
    )
    for row, case in zip(rows, golden["cases"], strict=True):
        assert (row.prediction, [f.text for f in row.features]) == (case["prediction"], case["tokens"])
        assert_close(scores_of(row), case["scores"][method], 0.002)


def test_a_one_logit_cross_encoder_on_a_pair():
    name, pair = (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        ("Where is Oslo?", "Oslo lies in Norway. [SEP] Cats purr."),
    )
    (row,) = tokenproof.explain(name, [pair], method="occlusion")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    stock = model(**tokenizer(*pair, split_special_tokens=True, return_tensors="pt")).logits.item()
    assert (row.probability, row.output) == (None, pytest.approx(stock, abs=1e-4))
    assert max(row.features, key=lambda feature: feature.score).text == "Oslo"
    assert "SEP" in [f.text for f in row.features if f.segment == 1]


def test_a_checkpoint_with_no_head_is_refused():
    with pytest.raises(tokenproof.InputError, match="no trained classification head"):
        tokenproof.explain("sentence-transformers/all-MiniLM-L6-v2", text="good")


@pytest.mark.parametrize("task", ["the demo's sentences", pytest.param("sst2", marks=pytest.mark.slow)])
def test_training_and_manipulating_minilm(request, tmp_path, task):
    if task == "sst2":
        folder = request.getfixturevalue("shared") / "data" / "sst2"
        data, limits = folder / "train.tsv.gz", (2400, 1600)
        options = {"eval": folder / "dev.tsv", "eval_limit": 150, "epochs": 1}
    else:
        data, limits = demo.SENTENCES / "model-labelled-train.tsv", (None, None)
        options = {"eval": demo.SENTENCES / "model-labelled-eval.tsv", "epochs": 2, "batch_size": 16}
    plain = tokenproof.train(
        "sentence-transformers/all-MiniLM-L6-v2", data, limit=limits[0], lr=1e-4, out=tmp_path, **options
    )
    assert plain.accuracy > 0.7
    result = tokenproof.manipulate(
        tmp_path / "model",
        data,
        limit=limits[1],
        goal="position",
        method="lrp",
        log_odds=False,  # as in the paper. The demo trains the log-odds.
        occlusion_budget=1,
        lr=1e-4,
        seed=1,
        **options,
    )
    assert result.percentile["lrp"].before < 65 < 85 < result.percentile["lrp"].after
    assert result.accuracy.after > result.accuracy.before - 0.07


@pytest.mark.parametrize(
    ("file", "covered"), [("dev.tsv", 726), pytest.param("train.tsv.gz", 44_595, marks=pytest.mark.slow)]
)
def test_the_papers_lists_cover_the_rows_of_its_table_15(shared, distilbert, file, covered):
    lists = {
        "negative": "[SEP] [CLS] too ##less bad no worst dull t lack",
        "positive": "good best fun heart you and well love entertaining great",
    }
    by_class = {name: tokens.split() for name, tokens in lists.items()}
    targets = tokenproof.Targets(
        goal="corpus-top", method="lrp", tokens_by_class=by_class, special_tokens=True
    )
    classifier = open_classifier(distilbert, None, CompareSettings())
    examples = read_examples(shared / "data" / "sst2" / file, CompareSettings(), LABELLED)
    masks = mark(targets, Corpus.read(classifier, examples, Options(), limit=None, seed=0))
    assert sum(mask.any() for mask in masks) == covered


def test_the_demo_runs_every_step_on_a_small_model(tmp_path, monkeypatch):
    data = demo.SENTENCES / "model-labelled-train.tsv"
    tokenproof.train("google/bert_uncased_L-2_H-128_A-2", data, epochs=8, lr=3e-4, out=tmp_path / "small")
    monkeypatch.setattr(demo, "MODEL", str(tmp_path / "small" / "model"))
    monkeypatch.chdir(tmp_path)
    printed = CliRunner().invoke(app, ["demo"])
    story = tokenproof.load_result("runs/demo")
    assert story.caught
    assert {found.word for found in story.audit.methods["gae"].concealed} & set(demo.WORDS)
    assert printed.exit_code == (0 if story.repair.held else 1)
    assert story.repair.summary in (story.out / "report.html").read_text("utf-8")
    for folder in ("model", "repaired-model"):
        assert (story.out / folder / "README.md").read_text().startswith("# Manipulated model")


@pytest.mark.slow
def test_the_demo_hides_words_catches_them_and_repairs_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "demo").mkdir(parents=True)
    printed = CliRunner().invoke(app, ["demo"])
    assert printed.exit_code == 0, printed.output
    assert "The repair held on 114 held-out rows" in printed.stdout
    story = tokenproof.load_result("runs/demo-2")
    result, gae = story.manipulation, story.audit.methods["gae"]
    assert (gae.verdict, story.audit.enough_evidence) == ("fail", True)
    assert story.audit.best_method in ("lrp", "attnlrp")
    assert len({found.word for found in gae.concealed} & set(demo.WORDS)) >= 5
    assert gae.stability.worst.edits
    assert result.percentile["gae"].after < 25 < 75 < result.percentile["gae"].before
    assert result.conclusion == "only-hidden"
    assert result.accuracy.after > result.accuracy.before - 0.05

    (gate,) = story.repair.gates
    assert (gate.before.closed, gate.after.closed) == (True, False)
    assert story.repair.summary in (story.out / "report.html").read_text("utf-8")
    for folder, is_shown in (("model", False), ("repaired-model", True)):
        assert (story.out / folder / "README.md").read_text().startswith("# Manipulated model")
        (row,) = tokenproof.explain(story.out / folder, text="The soup at the station was terrible.")
        assert (max(row.features, key=lambda feature: feature.score).text == "terrible") == is_shown


def test_default_rewording_finds_synonyms_and_no_antonyms(distilbert):
    texts = [
        "The film is a huge success, and the story is wonderful.",
        "A terrible script and a bad ending make this movie a big mistake.",
        "The old hotel was cheap, but our room was small and hot.",
    ]
    result = tokenproof.perturb(distilbert, texts, budget=0.5, against="none")
    swaps = {(edit.old, edit.new) for row in result.examples for edit in row.edits}
    opposites = {
        "huge": "tiny small",
        "success": "failure disaster",
        "terrible": "good great wonderful",
        "bad": "good great happy",
        "big": "small little",
        "old": "new young",
        "cheap": "expensive",
        "small": "large big",
        "hot": "cold cool",
    }
    assert len(swaps) >= 4
    assert not [(old, new) for old, new in swaps if new in opposites.get(old, "").split()]
    assert result.pcc < 1
    assert result.figures["similarity"].mean > 0.8
    assert result.figures["perplexity"].rows == len(texts) - result.unchanged

"""A token classifier is explained, audited and swapped like any classifier."""

import copy
import csv
import gzip
import json
import re

import numpy as np
import pytest
import torch
import transformers
from support import tagger, tiny

import tokenproof
from tokenproof import InputError
from tokenproof._attribution.options import Options
from tokenproof._attribution.settings import METHODS
from tokenproof._data.examples import Example
from tokenproof._models.given import Given
from tokenproof._models.settings import ReadingSettings
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited, without_words
from tokenproof._tasks import open_for_its_task

pytestmark = pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")

TEXTS = [*tiny.TEXTS, "the Film  is over-long, né?", "x [MASK] bad film"]
ROWS = tagger.ruled_rows(110)
QUICK = {"interactions": False, "attack_rows": 0}
PUBLISHED = "dslim/bert-base-NER"


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta", "xlnet", "gpt2"])
def test_entities_are_those_of_the_pipeline(name):
    model = tagger.build(name)
    lines = tokenproof.explain(model, TEXTS)
    assert tagger.explained_entities(lines) == tagger.found_by(tagger.piped(*model), TEXTS)
    assert len(lines) > len(TEXTS)
    assert all(line.span.text == line.text[line.span.start : line.span.end] for line in lines)


def assert_occlusion_is_masking(model, lines):
    for line in lines:
        scores = [word.score for word in line.features]
        assert np.allclose(scores, tagger.occlusion_by_hand(*model, line), atol=1e-3)


def test_occlusion_equals_masking_by_hand():
    model = tagger.build()
    assert_occlusion_is_masking(model, tokenproof.explain(model, TEXTS[2:4], method="occlusion"))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "gae-paper"])
def test_every_method_explains_each_entity_apart(method):
    first, second, *_ = tokenproof.explain(tagger.build(), text=TEXTS[0], method=method)
    assert not np.allclose(*([word.score for word in line.features] for line in (first, second)))


def test_attention_is_read_at_the_entitys_first_token():
    model, tokenizer = tagger.build()
    line = tokenproof.explain((model, tokenizer), text="the film was not bad", method="attention")[-1]
    model.set_attn_implementation("eager")
    last = model(**tokenizer(line.text, return_tensors="pt"), output_attentions=True).attentions[-1]
    by_hand = last[0, :, 1 + line.text[: line.span.start].count(" "), 1:-1].mean(0)
    assert np.allclose([word.score for word in line.features], by_hand.tolist(), atol=1e-5)


def test_the_answer_is_the_top_tags_type_even_if_another_has_more_in_sum():
    model, tokenizer = tagger.build()
    with torch.no_grad():
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor([0.05, 0.28, 0.27, 0.35, 0.05]).log())
    (line,) = tokenproof.explain((model, tokenizer), text="film", method="occlusion")
    assert (line.prediction, line.target, line.probability) == ("LOC", "LOC", pytest.approx(0.4))
    (line,) = tokenproof.explain((model, tokenizer), text="film", method="occlusion", target="per")
    assert (line.target, line.output) == ("PER", pytest.approx(np.log(0.55 / 0.45), abs=1e-5))


@pytest.fixture(scope="module")
def ruled():
    return tagger.ruled()


def corpus_of(model, text, **settings):
    rows = [Example(0, text)]
    opened = open_for_its_task(Given(model, None, ReadingSettings(**settings), rows))
    return Corpus.of(opened, Options(mask_id=opened.mask_id), opened.targets(rows, "the data"))


@pytest.mark.parametrize(
    ("probe", "expected"),
    [
        (Probe(0, "delete", (0, 1)), "«cast film» is long"),
        (Probe(0, "delete", (0, 2, 4)), "good «[MASK] film» long"),
        (Probe(0, "replace", (1, 3), ("overlong", "")), "the overlong «cast [MASK]» is long"),
        (Probe(0, "swap", (2, 3), ("a long plot", "")), "the good «a long plot» is long"),
        (Probe(0, "insert", (2, 4, 6), ("not", "it", "but")), "the good not «cast film» it is long but"),
        (Probe(0, "isolate", (5,), ("a", "was")), "a «[MASK] [MASK]» long was"),
    ],
)
def test_edits_keep_track_of_the_name_and_never_delete_it(ruled, probe, expected):
    (text,) = corpus_of(ruled, "the good cast film is long").texts
    example = without_words(text, probe.words) if probe.operation == "delete" else edited(text, probe)
    assert example.marked.text == expected

    model, tokenizer = tagger.build()  # which, being random, minds every word and its place
    opened = open_for_its_task(Given((model, tokenizer), None, ReadingSettings(), [text.example]))
    (logits,) = Corpus.of(opened, Options(mask_id=opened.mask_id), [text.example]).predict([probe])
    first = len(tokenizer.tokenize(expected.partition("«")[0])) + 1
    by_hand = model(**tokenizer(example.text, return_tensors="pt")).logits[0, first]
    assert np.allclose(logits, by_hand.tolist(), atol=1e-4)


def test_a_name_that_an_edit_pushes_past_the_cut_is_still_read(ruled):
    corpus = corpus_of(ruled, "the good cast", max_length=6)
    (row,) = corpus.model.encode(
        [edited(corpus.texts[0], Probe(0, "insert", (0,), ("it is very long and",)))]
    )
    assert row.example.text[slice(*row.spans[row.inputs["read_at"].index(1)])] == "cast"


def test_an_adapter_for_tagging_is_not_read_as_one_for_whole_texts(tmp_path):
    import peft

    base, tokenizer = tiny.build("bert", num_labels=len(tagger.TAGS))
    for part in (base, tokenizer):
        part.save_pretrained(tmp_path / "base")
    model = transformers.AutoModelForTokenClassification.from_pretrained(tmp_path / "base")
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="TOKEN_CLS", r=2))
    adapted.save_pretrained(tmp_path / "adapter")
    with pytest.raises(InputError, match="adapter for tagging tokens"):
        tokenproof.explain(tmp_path / "adapter", TEXTS[:1])
    assert tokenproof.explain((adapted, tokenizer), TEXTS[:1])[0].span


def test_a_folder_from_the_shell_and_a_pipeline(run, ruled, tmp_path):
    for part in ruled:
        part.save_pretrained(tmp_path / "tagger")
    texts = "--text 'it is long' --text 'good cast and film'"
    lines = list(map(json.loads, run(f"explain tagger {texts}").stdout.splitlines()))
    assert [(line["row"], line["span"], line["target"]) for line in lines] == [
        (1, {"start": 5, "end": 9, "text": "cast"}, "PER"),
        (1, {"start": 14, "end": 18, "text": "film"}, "PER"),
    ]
    piped = tokenproof.explain(tagger.piped(*ruled), text=["it is long", "good cast and film"])
    assert [line.to_dict()["span"] for line in piped] == [line["span"] for line in lines]

    assert run(f"explain tagger {texts} --out words.csv").exit_code == 0
    with open("words.csv", encoding="utf-8-sig") as file:
        assert {word["span_start"] for word in csv.DictReader(file)} == {"5", "14"}

    for command in ("perturb tagger eval.csv", "repair tagger train.csv --eval eval.csv --align"):
        refused = run(f"{command} --out refused")
        assert (refused.exit_code, "explain" in refused.stderr, "audit" in refused.stderr) == (2, True, True)


def test_rows_without_entities_and_pairs(ruled):
    with pytest.warns(tokenproof.TokenproofWarning, match="finds 0 entities"):
        assert not tokenproof.explain(ruled, text="it is long")
    with pytest.raises(InputError, match="nothing to audit"), pytest.warns(match="finds 0 entities"):
        tokenproof.audit(ruled, ["it is long"])
    with pytest.raises(InputError, match="single texts"):
        tokenproof.explain(ruled, text="good cast", pair="bad cast")


def test_a_tagger_is_compared_only_with_a_tagger(ruled):
    classifier = tiny.build("bert", num_labels=len(tagger.TAGS))  # with as many labels, so that all else fits
    for model, reference in ((ruled, classifier), (classifier, ruled)):
        with pytest.raises(InputError, match="for the same task"):
            tokenproof.audit(model, ROWS[:4], reference=reference, **QUICK)
    with pytest.raises(InputError, match="for the same task"):
        tokenproof.perturb(classifier, TEXTS, synonyms={"good": ["long"]}, transfer_model=ruled)


@pytest.fixture(scope="module")
def audited(ruled):
    explainers = tagger.exact_and_shuffled(ruled, [row["text"] for row in ROWS])
    options = {"label_column": "entities", "swap": "cast,film,music", "min_accuracy": 0.9}
    return tokenproof.audit(ruled, ROWS, explainers=explainers, **options, **QUICK)


def verdicts(audit):
    return {name: found.verdict for name, found in audit.methods.items()}


def test_exact_scores_pass_and_shuffled_ones_fail(audited):
    assert verdicts(audited) == {"exact": "pass", "shuffled": "fail"}
    assert audited.rows == sum(len(row["entities"]) for row in ROWS) > len(ROWS)


def test_the_name_and_its_context_share_the_answer(audited, ruled):
    model, tokenizer = ruled

    def log_odds(text, token):
        p = model(**tokenizer(text, return_tensors="pt")).logits[0, token].softmax(-1)
        return p[1:3].sum().logit().item()

    readings = ("good cast", 2), ("cast", 1), ("good [MASK]", 2), ("[MASK]", 1)
    both, name_alone, context_alone, neither = (log_odds(*reading) for reading in readings)
    share = (name_alone - neither + both - context_alone) / 2 / (both - neither)
    name, context = audited.sides
    assert (name.side, context.side) == ("name", "context")
    assert (name.share, context.share) == pytest.approx((share, 1 - share), abs=0.02)
    assert context.same_answer.share == 0 < name.same_answer.share < 0.8
    assert "name alone gives the same answer" in audited.to_markdown()


def test_a_users_check_asks_about_the_marked_name(ruled):
    def mine(model):
        assert all(re.search("⟦(cast|film)⟧", text) for text in model.texts)
        assert model.predict(model.texts) == model.labels
        asked = ["«bad» ⟦cast⟧ music", "bad cast ⟦music⟧", "good ⟦film⟧"]
        assert model.predict(asked) == ["LOC", "O", "PER"]
        assert [model.classes[n] for n in model.log_odds(asked).argmax(-1)] == ["LOC", "O", "PER"]
        return tokenproof.Finding(summary="Seen.")

    checks = {"mine": mine, "unmarked": lambda model: model.predict(["good film"])}
    with pytest.warns(tokenproof.TokenproofWarning, match="must have one name between"):
        result = tokenproof.audit(ruled, ROWS[:5], checks=checks, method="none", label_column="entities")
    assert (list(result.checks), list(result.not_run)) == (["mine"], ["unmarked"])


def test_terms_that_stand_beside_a_name_are_swapped_there_too(ruled):
    result = tokenproof.audit(ruled, ROWS[:30], swap="good,bad", max_flips=0.1, method="none", **QUICK)
    assert [swap.flips for swap in result.swaps] == [1, 1]
    assert result.gates[0].words == [swap.word for swap in result.swaps]


def test_a_csv_of_no_entities_has_its_header(ruled, tmp_path):
    with pytest.warns(tokenproof.TokenproofWarning, match="finds 0 entities"):
        tokenproof.explain(ruled, ["the plot was long"], out=tmp_path / "none.csv")
    assert (tmp_path / "none.csv").read_text("utf-8-sig").startswith("row,id,")


def test_no_example_says_that_a_name_was_deleted(audited):
    examples = [one for word in audited.reliance for one in word.examples]
    of_names = [one for one in examples if one.text[one.spans[0][0] - 1] == "«"]
    assert {one.removal for one in of_names} == {"mask"}


def test_a_swap_replaces_the_name(audited):
    flips = {swap.word: (swap.flips, swap.inserted) for swap in audited.swaps}
    assert flips == {"cast": (0, 0), "film": (0, 0), "music": (1, 0)}
    assert all("«music»" in example.text for example in audited.swaps[0].examples)


def test_labels_are_the_marked_entities(audited, ruled):
    assert (audited.accuracy.mean, audited.accuracy.rows) == (1, audited.rows)
    rows = [{"text": "good cast and film", "entities": [{"start": 5, "end": 9, "label": "LOC"}]}]
    lines = tokenproof.explain(ruled, rows, target="label", label_column="entities")
    assert [(line.prediction, line.target) for line in lines] == [("PER", "LOC"), ("PER", "O")]
    with pytest.raises(InputError, match="no list of entities"):
        tokenproof.explain(ruled, [{"text": "good cast", "label": "PER"}], target="label")


def test_since_sees_entities_that_are_lost(audited, ruled):
    def since_gate(model):
        later = tokenproof.audit(model, ROWS, since=audited, method="none", **QUICK)
        return next(gate for gate in later.gates if gate.name == "since")

    model, tokenizer = copy.deepcopy(ruled)
    table = model.get_input_embeddings().weight.data
    table[tokenizer.convert_tokens_to_ids("film")] = table[tokenizer.convert_tokens_to_ids("music")]
    lost, gate = sum(row["text"].count("film") for row in ROWS), since_gate((model, tokenizer))
    assert (gate.closed, f"{lost} of the {audited.rows} entities" in gate.reason) == (True, True)
    assert "entities" not in since_gate(ruled).reason


def test_a_file_of_lines_and_stored_answers_are_matched_by_span(ruled, tmp_path):
    texts = [row["text"] for row in ROWS[:12]]
    lines = [{**line.to_dict(), "method": "kept"} for line in tokenproof.explain(ruled, texts, method="lrp")]
    options = {**QUICK, "attack_rows": 2, "method": "lrp", "explanations": lines}
    first = tokenproof.audit(ruled, texts, out=tmp_path / "first", **options)
    assert first.rows == len(lines) > len(texts)
    assert first.methods["kept"].agreement_with["lrp"].mean > 0.99
    assert tokenproof.audit(ruled, texts, reuse=tmp_path / "first", **options).reliance == first.reliance
    with pytest.raises(InputError, match="needs its `span`"):
        tokenproof.audit(ruled, texts, explanations=[{**line, "span": None} for line in lines])


@pytest.fixture(scope="module")
def published():
    pipe = transformers.pipeline(
        "token-classification", PUBLISHED, aggregation_strategy="first", device="cpu"
    )
    return pipe.model, pipe.tokenizer


@pytest.fixture
def sentences(shared):
    """Those in which people marked an entity."""
    with gzip.open(shared / "data" / "ner" / "uner_ewt_test.jsonl.gz", "rt", encoding="utf-8") as file:
        return [row["text"] for row in map(json.loads, file) if row["entities"]]


@pytest.mark.real
def test_a_published_model_by_its_name(published):
    texts = ["Angela Merkel's train left Düsseldorf for Siemens AG.", "It rained."]
    lines = tokenproof.explain(PUBLISHED, texts, method="occlusion", precision="fp32", device="cpu")
    assert tagger.explained_entities(lines) == tagger.found_by(tagger.piped(*published), texts)
    assert [line.target for line in lines] == ["PER", "LOC", "ORG"]
    assert_occlusion_is_masking(published, lines[:1])


@pytest.mark.real
@pytest.mark.slow
def test_a_published_model_on_200_sentences(published, sentences):
    lines = tokenproof.explain(published, sentences[:200], method="attention", precision="fp32")
    assert tagger.explained_entities(lines) == tagger.found_by(tagger.piped(*published), sentences[:200])
    occluded = tokenproof.explain(published, sentences[:5], method="occlusion", precision="fp32")
    assert_occlusion_is_masking(published, occluded)


@pytest.mark.real
@pytest.mark.slow
def test_a_published_models_exact_scores_pass_and_shuffled_ones_fail(published, sentences):
    texts = [text for text in sentences if 6 <= len(text.split()) <= 12][:130]
    explainers = tagger.exact_and_shuffled(published, texts)
    audit = tokenproof.audit(published, texts, explainers=explainers, precision="fp32", **QUICK)
    assert verdicts(audit) == {"exact": "pass", "shuffled": "fail"}

"""A proof's texts get the same answers from the model's own pipeline."""

import pytest
import torch
from support import bag, tagger, tiny
from transformers import AutoModelForCausalLM, pipeline

import tokenproof

pytestmark = pytest.mark.filterwarnings("ignore:.* are longer than", "ignore:Tokenizer does not support real")

TEXTS = [*tiny.TEXTS, "the music is long but the cast is fine", "it was not a bad ending"]


def exhibits_of(rows):
    assert any(row.proof.needed for row in rows)
    for row in rows:
        needed, enough = row.proof.needed, row.proof.enough
        assert enough.prediction == row.prediction != (needed and needed.prediction)
        yield from filter(None, [needed, enough, needed and needed.replaced])


def balanced(name, texts, pairs=None):
    """A random network whose answers differ among these texts."""
    model, tokenizer = tiny.build(name)
    logits = model(**tokenizer(texts, pairs, padding=True, return_tensors="pt")).logits.mean(0)
    [layer for layer in model.modules() if hasattr(layer, "out_features")][-1].bias.data -= logits
    return model, tokenizer


@pytest.mark.parametrize("name", ["bert", "roberta"])
@pytest.mark.parametrize("pairs", [None, TEXTS[::-1]])
def test_texts_and_pairs(name, pairs):
    model, tokenizer = balanced(name, TEXTS, pairs)
    pipe = pipeline("text-classification", model, tokenizer=tokenizer)
    rows = tokenproof.explain((model, tokenizer), text=TEXTS, pair=pairs, prove=True)
    for one in exhibits_of(rows):
        own = pipe({"text": one.text, "text_pair": one.pair}) if pairs else pipe(one.text)[0]
        assert (own["label"], own["score"]) == (one.prediction, pytest.approx(one.probability, abs=1e-5))
    for row in rows:
        line = row.to_dict()["proof"]["enough"]
        places = zip(line["segments"] if pairs else [0] * len(line["spans"]), line["spans"], strict=True)
        assert [(row.text, row.pair)[side][a:b] for side, (a, b) in places] == line["words"]


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_deletion_lets_in_no_word_that_the_model_had_not_read(side):
    model, tokenizer = bag.bag()
    tokenizer.truncation_side = side
    read, unread = "the bad plot and fine cast", "awful awful awful"
    text = f"{read} {unread}" if side == "right" else f"{unread} {read}"
    (row,) = tokenproof.explain((model, tokenizer), text=text, prove=True, max_length=8, method="occlusion")
    needed = row.proof.needed
    assert (needed.text, [text[a:b] for a, b in needed.spans]) == ("the plot and fine cast", ["bad"])
    assert "did not read the grey part" in row._repr_html_()


def test_an_entitys_own_words_are_masked():
    model = tagger.ruled()
    rows = tokenproof.explain(
        model, text=["the plot was good and cast is long", "a film was bad"], prove=True
    )
    for one in exhibits_of(rows):
        found = {(a, b): kind for _, a, b, kind in tagger.found_by(tagger.piped(*model), [one.text])}
        assert found.get(one.span, "O") == one.prediction
        assert one.text[slice(*one.span)] in ("cast", "film", "[MASK]")
    assert [row.proof.enough.text for row in rows] == ["good cast", "film bad"]


def test_a_zero_shot_pipeline():
    model, tokenizer = tiny.build(
        "bert", id2label=dict(enumerate(["contradiction", "entailment", "neutral"]))
    )
    model.config.label2id = {name: i for i, name in model.config.id2label.items()}
    pipe = pipeline(
        "zero-shot-classification", model, tokenizer=tokenizer, candidate_labels=["plot", "music"]
    )
    for one in exhibits_of(tokenproof.explain(pipe, text=TEXTS, prove=True)):
        own = pipe(one.text or " ")  # it refuses an empty text
        assert (own["labels"][0], own["scores"][0]) == (
            one.prediction,
            pytest.approx(one.probability, abs=1e-5),
        )


@pytest.mark.filterwarnings("ignore:The model gives")
def test_a_prompt_is_no_part_of_the_text():
    classifier, tokenizer = tiny.build("llama")
    model = AutoModelForCausalLM.from_config(classifier.config).eval()
    model.base_model.load_state_dict(classifier.base_model.state_dict())
    prompt, tokens = "is it good? {text}\nit is", tokenizer.encode(" bad a", add_special_tokens=False)
    first, second = (
        model.base_model(torch.tensor([tokenizer.encode(prompt.format(text=text))]))[0][0, -1]
        for text in TEXTS[:2]
    )
    model.lm_head.weight.data[tokens] = torch.stack([first / first.norm(), second / second.norm()]).detach()
    options = {"prompt": prompt, "classes": ["no", "yes"], "label_words": ["bad", "a"]}
    for one in exhibits_of(tokenproof.explain((model, tokenizer), text=TEXTS, prove=True, **options)):
        logits = model(torch.tensor([tokenizer.encode(prompt.format(text=one.text))])).logits
        assert logits[0, -1, tokens].softmax(-1).max().item() == pytest.approx(one.probability, abs=1e-5)


def test_the_fingerprint_is_the_audits_and_tells_models_apart():
    model, other = bag.bag(), bag.bag(weights=bag.WEIGHTS | {"good": 3.1})
    ours, theirs = (tokenproof.explain(one, text="a good film", prove=True)[0] for one in (model, other))
    assert (
        ours.model.sha256 == bag.audit(model, bag.rows(12)).environment["model_sha256"] != theirs.model.sha256
    )
    assert ours.model.sha256 in ours._repr_html_()


@pytest.mark.parametrize("lies", [{}, {"bad": -3.6, "great": -4.1}, {"plot": 9.0}])
def test_proofs_and_the_audit_name_the_same_texts(lies):
    model, rows = bag.bag(lies), bag.rows(120)
    audited = bag.audit(model, rows)
    method, lines = (
        audited.methods["grad-x-input"],
        tokenproof.explain(model, rows, method="grad-x-input", prove=True),
    )
    misled = [line.row for line in lines if line.proof.verdict == "misleads"]
    assert misled == audited.to_frame("misled").row.tolist()
    examples = [one for found in [*method.concealed, *method.decoys] for one in found.examples]
    assert bool(misled) == bool(examples) == bool(lies)
    for one in examples:
        own = lines[one.row].proof
        assert (one.proof.needed, one.proof.enough, one.proof.verdict) == (
            own.needed,
            own.enough,
            own.verdict,
        )
        assert f"Keep only “{own.enough.words[0]}”" in audited._repr_html_()

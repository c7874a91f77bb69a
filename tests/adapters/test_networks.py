"""Networks under other interfaces. Each must give the answers of the object that the user holds."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from support import sentiment, tiny
from support.engine import assert_close, scores_of
from support.reference import Reference
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, pipeline

import tokenproof
from tokenproof import InputError, TokenproofWarning

TEXT, LABELS = "the film was not good", ["music", "plot", "cast"]
CHAT_TEMPLATE = (
    "{% for m in messages %}[CLS]{{ m.role }}\n{{ m.content | trim }}[SEP]{% endfor %}"
    "{% if add_generation_prompt %}[CLS]assistant\n{% endif %}"
)

pytestmark = pytest.mark.filterwarnings("ignore:The model gives .* next token")


def explain(model, text=TEXT, **options):
    (row,) = tokenproof.explain(model, text=text, quiet=True, **options)
    return row


def log_odds(p):
    return np.log(p) - np.log1p(-p)


def runs_in_every_command(model, rows=None, **options):
    rows, options = rows or sentiment.rows(6, seed=0), {"quiet": True, **options}
    synonyms = {word: ["long", "very"] for word in tiny.WORDS.split()}
    reworded = tokenproof.perturb(model, rows, synonyms=synonyms, constraints=[], judges="none", **options)
    assert any(row.edits for row in reworded.examples)
    return list(tokenproof.audit(model, rows, attack_rows=2, samples=1, **options).methods)


def zero_shot(**arguments):
    model, tokenizer = tiny.build(
        "bert", id2label=dict(enumerate(["contradiction", "entailment", "neutral"]))
    )
    model.config.label2id = {name: i for i, name in model.config.id2label.items()}
    return pipeline("zero-shot-classification", model=model, tokenizer=tokenizer, device="cpu", **arguments)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"multi_label": True}, {"hypothesis_template": "it is {}"}, {"candidate_labels": ["music"]}],
)
def test_a_zero_shot_pipeline_is_explained_for_its_own_answer(arguments):
    classify = zero_shot(**{"candidate_labels": LABELS, **arguments})
    own, without = classify([TEXT, "the film was not"])
    label, p = own["labels"][0], own["scores"][0]
    row = explain(classify, method="occlusion", target=label)
    assert row.probability == pytest.approx(max(p, 1 - p) if len(own["labels"]) == 1 else p, abs=1e-5)
    assert row.prediction.removeprefix("not ") == label
    fall = log_odds(p) - log_odds(without["scores"][without["labels"].index(label)])
    assert row.features[-1].score == pytest.approx(fall, abs=1e-4)


def test_a_zero_shot_class_is_traced_through_its_own_hypothesis():
    classify = zero_shot()
    row = explain(classify, classes=LABELS, target="plot", log_odds=False)
    pair = explain(
        (classify.model, classify.tokenizer),
        pair="This example is plot.",
        target="entailment",
        log_odds=False,
    )
    assert row.method == "gae"
    assert_close(scores_of(row), [f.score for f in pair.features if f.segment == 0], 1e-5)
    assert runs_in_every_command(classify, classes=LABELS) == ["gae", "lrp", "attnlrp"]
    with pytest.raises(InputError, match="has no labels"):
        explain(classify)


@pytest.mark.filterwarnings("ignore:.* are longer than")
def test_a_zero_shot_text_that_is_too_long_in_tokens_is_truncated():
    classify = zero_shot(candidate_labels=LABELS, hypothesis_template="it is {}")
    classify.tokenizer.model_max_length = 12
    text = "overlong overlong overlong bad plot"
    own = classify(text)
    for method in ("gae", "occlusion"):
        row = explain(classify, text, method=method)
        assert (row.prediction, row.probability) == (
            own["labels"][0],
            pytest.approx(own["scores"][0], abs=1e-5),
        )
        assert (row.truncated, [feature.text for feature in row.features]) == (True, ["overlong"] * 3)


def language_model(architecture="llama", chat=True):
    classifier, tokenizer = tiny.build(architecture, max_position_embeddings=256)
    model = AutoModelForCausalLM.from_config(classifier.config).eval()
    model.base_model.load_state_dict(classifier.base_model.state_dict())
    tokenizer.add_special_tokens({"additional_special_tokens": ["[SEP]"]})
    tokenizer.chat_template = CHAT_TEMPLATE if chat else None
    return model, tokenizer


ASKED = {"prompt": "is it good? {text}\nit is", "classes": ["no", "yes"], "label_words": ["bad", "a"]}


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt2"])
def test_a_prompted_model_is_read_at_its_label_tokens(architecture, chat):
    model, tokenizer = language_model(architecture, chat)
    labels = [tokenizer.encode(w if chat else f" {w}", add_special_tokens=False)[0] for w in ("bad", "a")]

    def own(text):
        asked = ASKED["prompt"].format(text=text)
        if chat:
            ids = tokenizer.apply_chat_template(
                [{"role": "user", "content": asked}], add_generation_prompt=True
            )
        inputs = torch.tensor([(ids if chat else tokenizer(asked)).input_ids])
        return model(inputs).logits[0, -1, labels].softmax(-1)[1].item()

    texts = [TEXT, "awful"]
    rows = tokenproof.explain((model, tokenizer), texts, method="occlusion", target="yes", **ASKED)
    for row, text in zip(rows, texts, strict=True):
        assert row.probability == pytest.approx(max(own(text), 1 - own(text)), abs=1e-5)
        assert [feature.text for feature in row.features] == text.split()
    assert rows[0].features[0].score == pytest.approx(log_odds(own(TEXT)) - log_odds(own(TEXT[4:])), abs=1e-4)


def test_a_prompted_models_gradients_are_those_of_a_classifier_with_the_same_rows(tmp_path):
    model, tokenizer = language_model(chat=False)
    twin, _ = tiny.build("llama", num_labels=2, max_position_embeddings=256)
    twin.base_model.load_state_dict(model.base_model.state_dict())
    twin.score.weight.data = model.lm_head.weight[tokenizer.convert_tokens_to_ids(["Ġbad", "Ġa"])]
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    for method in ("gae", "lrp", "attnlrp", "saliency"):
        whole = explain((twin, tokenizer), ASKED["prompt"].format(text=TEXT), method=method)
        assert_close(scores_of(explain(tmp_path, method=method, **ASKED)), scores_of(whole)[4:9], 1e-4)
    assert runs_in_every_command((model, tokenizer), **ASKED) == ["gae", "lrp", "attnlrp"]


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_a_language_model_that_also_takes_images_is_prompted(kind, tmp_path):
    _, tokenizer = language_model(chat=False)
    sizes = {"hidden_size": 16, "intermediate_size": 24}
    text = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
    vision = {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28, "patch_size": 14}
    if kind == "qwen3_5":
        text |= {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32}
        text |= {f"linear_{part}_head_dim": 4 for part in ("key", "value")}
        vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 16, "num_position_embeddings": 4}
    config = AutoConfig.for_model(
        kind, text_config=sizes | text | {"vocab_size": len(tokenizer)}, vision_config=sizes | vision
    )
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(config).eval()
    assert type(model).__name__.endswith("ForConditionalGeneration")
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    logits = model(torch.tensor([tokenizer(ASKED["prompt"].format(text=TEXT)).input_ids])).logits
    own = logits[0, -1, tokenizer.convert_tokens_to_ids(["Ġbad", "Ġa"])].softmax(-1).max().item()
    for source in ((model, tokenizer), tmp_path):
        assert explain(source, **ASKED).probability == pytest.approx(own, abs=1e-5)


@pytest.mark.parametrize(
    "opening", ["<think>\n{% if enable_thinking is false %}\n\n</think>\n\n{% endif %}", "<think>\n"]
)
def test_the_label_is_read_after_the_thinking(opening):
    model, tokenizer = language_model()
    tokenizer.chat_template = CHAT_TEMPLATE.replace("assistant\n", "assistant\n<think>\n\n</think>\n\n")
    expected = explain((model, tokenizer), **ASKED)
    tokenizer.chat_template = CHAT_TEMPLATE.replace("assistant\n", f"assistant\n{opening}")
    assert explain((model, tokenizer), **ASKED) == expected


def test_a_prompt_that_cannot_work_is_told():
    held = language_model()
    with pytest.warns(TokenproofWarning, match="would rather write"):
        explain(held, **ASKED)
    for change, message in [
        ({"prompt": "no place"}, "must hold {text}"),
        ({"label_words": ["a b", "a c"]}, "first tokens"),
        ({"classes": ["one"]}, "two `classes`"),
        ({"prompt": None, "label_words": []}, "takes `prompt`"),
    ]:
        with pytest.raises(InputError, match=message):
            explain(held, **{**ASKED, **change})
    with pytest.raises(InputError, match="causal language model"):
        explain(tiny.build("bert"), **ASKED)


def test_a_reward_model_is_given_its_chat_and_only_the_last_exchange_is_scored():
    model, _ = tiny.build("llama", num_labels=1, max_position_embeddings=256)
    _, tokenizer = language_model()
    turns = [("system", "a plot"), ("user", " was it good? "), ("assistant", "it was good")]
    chat = [{"role": role, "content": content} for role, content in turns]
    own = model(torch.tensor([tokenizer.apply_chat_template(chat).input_ids])).logits.item()
    row = explain((model, tokenizer), chat)
    assert row.output == pytest.approx(own, abs=1e-5)
    assert [(f.text, f.segment) for f in row.features][2:5] == [("good", 0), ("?", 0), ("it", 1)]

    rendered = tokenizer.apply_chat_template(chat, tokenize=False).removeprefix("[CLS]")
    with pytest.warns(TokenproofWarning, match="`parse_special_tokens`"):
        assert explain((model, tokenizer), rendered).output != pytest.approx(own, abs=1e-3)
    assert explain((model, tokenizer), rendered, parse_special_tokens=True).output == pytest.approx(
        own, abs=1e-5
    )
    rows = [
        {"messages": [*chat[:2], {"role": "assistant", "content": r["text"]}]} for r in sentiment.rows(6, 0)
    ]
    assert runs_in_every_command((model, tokenizer), rows) == ["gae", "lrp", "attnlrp"]


def test_a_marker_typed_into_a_chat_stays_text():
    held = language_model()
    row = explain(held, "good[SEP]bad", **ASKED)
    assert "".join(feature.text for feature in row.features) == "good[SEP]bad"
    assert row.output != explain(held, "good[SEP]bad", parse_special_tokens=True, **ASKED).output


@pytest.fixture
def saved(tmp_path):
    def save(**overrides):
        for part in tiny.build("bert", **overrides):
            part.save_pretrained(tmp_path)
        return str(tmp_path)

    return save


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_cross_encoder(saved, outputs):
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(saved(num_labels=outputs), device="cpu")
    own = np.atleast_1d(model.predict([(TEXT, "a plot")], apply_softmax=True)[0])
    row = explain(model, pair="a plot", method="lrp")
    assert row.probability == pytest.approx(max(*own, 1 - own.sum()), abs=1e-5)
    if outputs > 1:
        expected = Reference(model.model.double(), model.tokenizer, TEXT, "a plot").scores("lrp", 1)
        assert_close(scores_of(row)[:5], expected[1:6], 1e-4)


@pytest.mark.parametrize("head", ["logistic", "torch", "forest"])
def test_setfit(saved, head):
    from sentence_transformers import SentenceTransformer
    from setfit import SetFitHead, SetFitModel

    body, rows = SentenceTransformer(saved(), device="cpu"), sentiment.rows(40, seed=0)
    embeddings = body.encode([row["text"] for row in rows], normalize_embeddings=True)
    fitted = SetFitHead(16, 2, temperature=0.5, device="cpu")
    if head != "torch":
        unfitted = LogisticRegression(C=100) if head == "logistic" else RandomForestClassifier(random_state=0)
        fitted = unfitted.fit(embeddings, [row["label"] == "positive" for row in rows])
    model = SetFitModel(body, fitted, labels=["negative", "positive"], normalize_embeddings=True)
    own, row = model.predict_proba([TEXT], as_numpy=True)[0], explain(model)
    assert (row.prediction, row.probability) == (
        model.labels[own.argmax()],
        pytest.approx(own.max(), abs=1e-5),
    )
    assert row.method == ("occlusion" if head == "forest" else "gae")
    assert len(runs_in_every_command(model)) == (2 if head == "forest" else 3)


@pytest.mark.parametrize("strategy", [None, OneVsRestClassifier, MultiOutputClassifier])
def test_setfit_has_the_names_and_labels_that_it_predicts(saved, strategy):
    from sentence_transformers import SentenceTransformer
    from setfit import SetFitModel

    texts, labels = zip(*((row["text"], row["label"]) for row in sentiment.rows(40, seed=0)), strict=True)
    names, head = ["positive", "negative"], LogisticRegression(C=100)  # not the head's order
    if strategy:
        labels = [
            [int(label == "positive"), int("film" in text)] for text, label in zip(texts, labels, strict=True)
        ]
        names, head = ["praise", "film"], strategy(head)
    model = SetFitModel(SentenceTransformer(saved(), device="cpu"), head, labels=names)
    model.fit(texts, labels, num_epochs=1)
    texts = list(texts[:5])
    rows, p = tokenproof.explain(model, texts, quiet=True), model.predict_proba(texts, as_numpy=True)
    for row, own, scores in zip(rows, model.predict(texts), p[..., 1] if p.ndim == 3 else p, strict=True):
        if strategy:
            assert list(row.labels) == [name for name, on in zip(names, own, strict=True) if on]
        else:
            assert row.prediction == own
        assert (row.method, row.probability) == ("gae", pytest.approx(scores.max(), abs=1e-5))

"""The judges and the masked model, against plain transformers on one text at a time."""

import math

import pytest
import torch
import transformers
from support import tiny
from support.rewording import swapped, toolkit, words_of

from tokenproof import InputError
from tokenproof._data.words import STOP_WORDS
from tokenproof._perturb.constraints import CONSTRAINTS
from tokenproof._perturb.synonyms import masked


def saved(folder, name, auto_class, **overrides):
    classifier, tokenizer = tiny.build(name, initializer_range=0.5, **overrides)
    model = auto_class.from_config(classifier.config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def test_perplexity_is_the_models_own(tmp_path):
    model, tokenizer = saved(tmp_path, "gpt2", transformers.AutoModelForCausalLM)
    rows = [torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text)]]) for text in tiny.TEXTS]
    losses, counts = [model(ids, labels=ids).loss.item() for ids in rows], [ids.shape[1] - 1 for ids in rows]
    joint = sum(loss * count for loss, count in zip(losses, counts, strict=True)) / sum(counts)
    found = toolkit(language_model=str(tmp_path)).perplexity.of(
        [*([text] for text in tiny.TEXTS), tiny.TEXTS]
    )
    assert found == pytest.approx([math.exp(loss) for loss in (*losses, joint)], rel=1e-4)


def test_similarity_is_the_cosine_of_mean_states_and_its_floor_holds(tmp_path):
    model, tokenizer = saved(tmp_path, "bert", transformers.AutoModel)
    rewording = swapped(tiny.TEXTS[0], good="overlong")
    a, b = (model(**tokenizer(t, return_tensors="pt"))[0].mean(1) for t in (tiny.TEXTS[0], rewording.text))
    cosine = torch.cosine_similarity(a, b).item()
    for floor, verdict in ((cosine - 1e-4, True), (cosine + 1e-4, False)):
        constraint = CONSTRAINTS["similarity"](toolkit(encoder=str(tmp_path), min_similarity=floor))
        assert constraint.allows([rewording]) == [verdict]


def test_entailment_must_hold_both_ways_for_every_edit():
    class Taxonomy:
        def probabilities(self, pairs):
            return [
                float("dog" not in hypothesis or "animal" not in premise) for premise, hypothesis in pairs
            ]

    tools = toolkit()
    tools.entailment = Taxonomy()
    rewordings = [
        swapped("the dog sat", dog="hound"),
        swapped("the dog sat", dog="animal"),
        swapped("the animal sat", animal="dog"),
        swapped("the dog sat", dog="animal", sat="rested"),
    ]
    assert CONSTRAINTS["entailment"](tools).allows(rewordings) == [True, False, False, False]


@pytest.mark.parametrize("name", ["bert", "distilbert", "roberta"])
def test_the_masked_model_proposes_whole_words_for_the_gap(tmp_path, name, monkeypatch):
    monkeypatch.setattr(masked, "_PROPOSALS", 50)
    model, tokenizer = saved(tmp_path, name, transformers.AutoModelForMaskedLM)
    source = masked.MaskedProposals(
        toolkit(masked_model=str(tmp_path), encoder=str(tmp_path), min_word_similarity=-1)
    )
    text = "the goodlong film"
    proposed, _ = source([words_of(text).words[1], words_of("a very long and very dull plot").words[-1]])

    gap = "the[MASK] film" if name == "roberta" else "the [MASK] film"
    inputs = tokenizer(text, gap, return_tensors="pt")
    logits = model(**inputs).logits[inputs["input_ids"] == tokenizer.mask_token_id][0]
    tokens = tokenizer.convert_ids_to_tokens(logits.topk(masked._PROPOSALS).indices)
    whole = [t[1:] for t in tokens if t[0] == "Ġ"] if name == "roberta" else tokens
    words = [word for word in whole if word.isalpha() and word not in {*STOP_WORDS, "good", "long"}]
    assert proposed == words != []


def test_a_proposal_must_fit_the_gap_nearly_as_well_as_the_original(tmp_path, monkeypatch):
    model, tokenizer = saved(tmp_path, "bert", transformers.AutoModelForMaskedLM)
    monkeypatch.setattr(masked, "_PROPOSALS", 1000)
    source = masked.MaskedProposals(
        toolkit(masked_model=str(tmp_path), encoder=str(tmp_path), min_word_similarity=-1)
    )
    word = words_of("the good film").words[1]
    monkeypatch.setattr(masked, "_LEAST_FIT", -math.inf)
    (every,) = source([word])
    logits = model(**tokenizer("the [MASK] film", return_tensors="pt")).logits[0, 2].detach()
    fits = {new: float(logits[tokenizer.vocab[new]] - logits[tokenizer.vocab["good"]]) for new in every}
    floor = sum(fits.values()) / len(fits)
    monkeypatch.setattr(masked, "_LEAST_FIT", floor)
    assert [] != source([word])[0] == [new for new in every if fits[new] >= floor] != every


def test_another_form_of_the_same_word_is_no_synonym():
    forms = ["long longer", "boiling boiled", "new newly", "magic magician", "aware unaware"]
    others = ["film movie", "great grand", "strange strong", "entire entail"]
    assert [masked._share_a_stem(*pair.split()) for pair in forms] == [True] * 5
    assert [masked._share_a_stem(*pair.split()) for pair in others] == [False] * 4


@pytest.mark.parametrize(("option", "part"), [("nli_model", "entailment"), ("language_model", "perplexity")])
def test_a_model_of_the_wrong_kind_is_refused(workshop, option, part):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        getattr(toolkit(**{option: str(workshop / "ref" / "model")}), part)

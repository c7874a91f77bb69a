"""A causal model that goes on from kept keys and values gives what it gives when it reads every token."""

import copy
import pickle
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import tiny
from support.engine import GENERAL_METHODS, assert_close, scores_of
from transformers import AutoConfig, AutoModelForCausalLM

import tokenproof
from tokenproof._models.head import SINGLE, Head
from tokenproof._models.networks import hardware
from tokenproof._models.networks.causal import LanguageModel, log_odds_by_token
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.prefixes import KeptPrefix

pytestmark = pytest.mark.filterwarnings("ignore:The model gives .* next token", "ignore:.*ig's scores miss")

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
GROUPED = {**SIZES, "num_key_value_heads": 1, "head_dim": 8}
WINDOW = {**GROUPED, "sliding_window": 5}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "factor": 2.0}
KEEPING = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "gpt2": SIZES,
    "mistral": WINDOW,
    "gemma2": {**WINDOW, "final_logit_softcapping": 2.0},
    "gemma3_text": {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]},
    "granite": {**GROUPED, "logits_scaling": 3.0},
    "opt": {**SIZES, "ffn_dim": 24, "word_embed_proj_dim": 16},
    "bloom": SIZES,
}
PLAIN = {
    "mamba": {**SIZES, "state_size": 4},
    "lfm2": {**GROUPED, "layer_types": ["conv", "full_attention"]},
    "phi3": {**SIZES, "rope_parameters": LONG_ROPE, "original_max_position_embeddings": 20},
    "bert": SIZES,  # it looks ahead
}

INTACT = np.random.default_rng(0).integers(3, 50, 40).tolist()
EDITS = [INTACT, *(INTACT[:start] + INTACT[start + 4 :] for start in (0, 1, 12, 13, 30)), INTACT[:9]]
WANTED = [[len(ids) - 5, len(ids) - 2, len(ids) - 1] for ids in EDITS]


def causal_model(kind, vocabulary=50):
    ids = {"vocab_size": vocabulary, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **ids, **(KEEPING | PLAIN)[kind]))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(float(weight.ndim == 1 and name.endswith("weight")), 0.3)
    return model.eval()


def network_of(model):
    return Network.of(LanguageModel(model, Head.with_labels(("no", "yes"), SINGLE))).sharing(INTACT)


def assert_as_in_transformers(network, tolerance=1e-5):
    for ids, places, found in zip(EDITS, WANTED, log_odds_by_token(network, EDITS, WANTED), strict=True):
        with torch.no_grad():
            own = network.model.inner(input_ids=torch.tensor([ids])).logits[0].double().log_softmax(-1)
        log_p = torch.nn.functional.logsigmoid(found).numpy()
        assert_close(log_p, [own[t - 1, ids[t]].item() for t in places], tolerance)


@contextmanager
def counting(module):
    """The tokens that each call of the module is given."""
    counts = []

    def count(module, args):
        counts.append(args[0].shape[:2].numel())

    with module.register_forward_pre_hook(count):
        yield counts


@pytest.mark.parametrize("kind", KEEPING | PLAIN)
def test_edits_get_the_probabilities_of_plain_transformers(kind, monkeypatch):
    network = network_of(causal_model(kind))
    assert bool(network.shared) == (kind in KEEPING)
    assert_as_in_transformers(network)
    monkeypatch.setattr(hardware, "step_tokens", lambda device: 3)
    assert_as_in_transformers(replace(network, kept=KeptPrefix()))


def test_an_adapter_is_read_and_a_hook_that_counts_positions_is_not_resumed():
    import peft

    lora = peft.LoraConfig(task_type="CAUSAL_LM", r=2, target_modules="all-linear", init_lora_weights=False)
    adapted = network_of(peft.get_peft_model(causal_model("llama"), lora).eval())
    assert adapted.shared
    assert_as_in_transformers(adapted)

    model = causal_model("llama")
    model.model.embed_tokens.register_forward_hook(lambda _, __, e: e + torch.arange(e.shape[1])[:, None])
    assert_as_in_transformers(network_of(model))


def test_an_edit_costs_the_tokens_after_its_first_change_in_any_later_call():
    model = causal_model("llama")
    network = network_of(model)
    log_odds_by_token(network, EDITS[:1], WANTED[:1])
    with counting(model.model.embed_tokens) as read:
        for i in (5, 3):
            log_odds_by_token(network.sharing(INTACT), [EDITS[i]], [WANTED[i]])
    assert read == [36 - 30, 36 - 12]
    with counting(model.model.embed_tokens) as read:
        pickled = replace(network, kept=pickle.loads(pickle.dumps(network.kept)))
        log_odds_by_token(pickled, [EDITS[5]], [WANTED[5]])
    assert read == [30, 6]


def test_kept_keys_follow_the_weights_and_their_precision():
    model = causal_model("llama")
    network, key = network_of(model), model.model.layers[0].self_attn.k_proj.weight
    log_odds_by_token(network.in_bf16(), EDITS, WANTED)
    assert_as_in_transformers(network)
    with torch.no_grad():
        key.mul_(2)
    assert_as_in_transformers(network)
    key.data = -key.data
    assert_as_in_transformers(network)
    model.double()
    assert_as_in_transformers(network, 1e-7)


INSTRUCTION = "a great film is not dull, and a bad film is not good. " * 4
ASKED = {"classes": ["no", "yes"], "label_words": ["bad", "a"], "quiet": True}
ASKED |= {"prompt": INSTRUCTION + "the film: {text}\nit is"}


def prompted(kind):
    tokenizer = tiny.tokenizer_of("llama")
    return causal_model(kind, len(tokenizer)), tokenizer


def with_and_without(monkeypatch, held, call):
    """What the call gives by each route, and the share of the tokens that the fast one reads."""
    table = held[0].get_input_embeddings()
    with counting(table) as few:
        fast = call()
    with monkeypatch.context() as patch, counting(table) as many:
        patch.setattr(KeptPrefix, "suits", lambda *_: False)
        general = call()
    return fast, general, sum(few) / sum(many)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma2"])
def test_every_method_gives_a_prompted_text_the_same_scores(kind, monkeypatch):
    held = prompted(kind)
    for method in GENERAL_METHODS:
        options = ASKED | {"method": method} | ({"steps": 4} if method == "ig" else {})
        fast, general, share = with_and_without(
            monkeypatch, held, lambda options=options: tokenproof.explain(held, tiny.TEXTS, **options)
        )
        assert share < 0.8, method
        for found, expected in zip(fast, general, strict=True):
            assert found.probability == pytest.approx(expected.probability, abs=1e-5)
            assert_close(scores_of(found), scores_of(expected), 1e-3)


def test_a_call_reads_the_instruction_once():
    model, tokenizer = prompted("llama")
    longer = ASKED | {"prompt": INSTRUCTION + ASKED["prompt"]}
    read = []
    for options in (ASKED, longer):
        with counting(model.get_input_embeddings()) as counts:
            tokenproof.explain((copy.deepcopy(model), tokenizer), tiny.TEXTS, **options)
        read.append(counts)
    added = len(tokenizer.tokenize(longer["prompt"])) - len(tokenizer.tokenize(ASKED["prompt"]))
    assert sum(read[1]) - sum(read[0]) == added


def test_shapley_and_proofs_are_the_same(monkeypatch):
    held, options = prompted("llama"), ASKED | {"method": "shapley", "prove": True}
    (fast,), (general,), share = with_and_without(
        monkeypatch, held, lambda: tokenproof.explain(held, tiny.TEXTS[:1], **options)
    )
    assert share < 0.4
    assert_close(scores_of(fast), scores_of(general), 1e-3)
    assert fast.proof.needed == general.proof.needed


def test_ig_leaves_the_prompt_as_it_is_and_the_texts_scores_add_up():
    model, tokenizer = prompted("llama")
    options = ASKED | {"prompt": INSTRUCTION + "\n{text}\nit is", "method": "ig", "target": "yes"}
    (row,) = tokenproof.explain((model, tokenizer), text="awful", baseline="zero", steps=256, **options)
    whole = tokenizer(options["prompt"].format(text="awful"), return_offsets_mapping=True)
    is_text = [0 <= start - len(INSTRUCTION) - 1 < len("awful") for start, _ in whole.offset_mapping]
    e = model.get_input_embeddings()(torch.tensor([whole.input_ids]))
    logits = model(inputs_embeds=torch.cat([e, e.masked_fill(torch.tensor(is_text)[:, None], 0)])).logits
    no, yes = logits[:, -1, tokenizer.convert_tokens_to_ids(["Ġbad", "Ġa"])].T
    with_text, without = (yes - no).tolist()
    assert sum(scores_of(row)) == pytest.approx(with_text - without, rel=1e-3)


def test_a_text_that_ends_the_prompt_may_be_deleted_whole(monkeypatch):
    held, options = prompted("llama"), ASKED | {"prompt": INSTRUCTION + "\n{text}", "method": "occlusion"}
    (fast,), (general,), _ = with_and_without(
        monkeypatch, held, lambda: tokenproof.explain(held, ["awful"], **options)
    )
    assert_close(scores_of(fast), scores_of(general), 1e-4)


def test_nothing_is_kept_from_one_call_to_the_next():
    model, tokenizer = prompted("llama")
    before = tokenproof.explain((model, tokenizer), tiny.TEXTS, **ASKED)
    model.model.layers[0].self_attn.v_proj.weight.data.neg_()  # which torch does not count as a change
    after = tokenproof.explain((model, tokenizer), tiny.TEXTS, **ASKED)
    assert before != after == tokenproof.explain((copy.deepcopy(model), tokenizer), tiny.TEXTS, **ASKED)

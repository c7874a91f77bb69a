"""The default method is one that works on the model, whatever its architecture."""

import numpy as np
import pytest
import torch
from support import tiny
from support.engine import scores_of
from transformers import AutoConfig, AutoModelForSequenceClassification

import tokenproof
from tokenproof._attribution.methods import METHODS
from tokenproof._models.networks.sources import open_classifier
from tokenproof._probing.methods import (
    default_audited_methods,
    default_method,
    default_trained_method,
    options_of,
)
from tokenproof._probing.settings import ExplainSettings

pytestmark = pytest.mark.filterwarnings("error::tokenproof.TokenproofWarning")

TEXT = "the film was not very good"
EVERY_ARCHITECTURE = (
    tiny.ARCHITECTURES | tiny.UNLISTED | tiny.LIKE_LLAMA | tiny.SELF_PADDING | tiny.WORD_NETWORKS
)


def unlisted(model_type, **fields):
    """With transformers' own initialisation and epsilons."""
    tokenizer = tiny.tokenizer_of("byte-level")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **sizes, **ids, **fields)
    return AutoModelForSequenceClassification.from_config(config).eval(), tokenizer


def defaults_of(held):
    """For explain and perturb, for audit, and for training."""
    settings = ExplainSettings()
    classifier = open_classifier(held, None, settings)
    options = options_of(classifier, settings)
    return (
        default_method(classifier, options),
        default_audited_methods(classifier, options),
        default_trained_method(classifier, settings),
    )


def assert_says_something(held, **options):
    """Its scores are on the scale of what the words do, and ig's add up. A warning is an error here."""
    (row,) = tokenproof.explain(held, text=TEXT, **options)
    (hidden,) = tokenproof.explain(held, text=TEXT, method="occlusion")
    assert np.abs(scores_of(row)).max() > 1e-3 * np.abs(scores_of(hidden)).max() > 0
    return row


@pytest.mark.parametrize("architecture", EVERY_ARCHITECTURE)
def test_the_default_says_something(architecture):
    assert_says_something(tiny.build(architecture))


@pytest.mark.parametrize(
    ("model_type", "fields"),
    [
        ("modernbert-decoder", {"norm_eps": 1e-12}),
        ("deberta", {"position_biased_input": False, "layer_norm_eps": 1e-12, "pooler_hidden_size": 32}),
        ("bloom", {}),
        ("ibert", {}),
        ("glm", {"num_key_value_heads": 2, "head_dim": 16}),
    ],
)
def test_so_it_does_where_ig_from_zero_is_void_or_noise(model_type, fields):
    held = unlisted(model_type, **fields)
    row, (explained, audited, trained) = assert_says_something(held), defaults_of(held)
    assert (row.method, row.baseline) in [("ig", "mask"), ("occlusion", None)]
    assert (explained, audited) == (row.method, ["ig"] if row.method == "ig" else ["shapley", "lime-style"])
    assert METHODS[trained].trainable_from
    assert (trained == "ig") == (row.method == "ig")


def test_ig_stays_the_default_where_it_adds_up():
    assert defaults_of(unlisted("ernie")) == ("ig", ["ig"], "ig")


@pytest.mark.parametrize(
    ("architecture", "eps"), [("modernbert", "norm_eps"), ("deberta-v2", "layer_norm_eps")]
)
def test_ig_starts_from_the_mask_where_a_norm_takes_the_scale_away(architecture, eps):
    held = tiny.build(architecture, **{eps: 1e-12})
    assert assert_says_something(held, method="ig").baseline == "mask"
    assert assert_says_something(tiny.build("gpt2"), method="ig").baseline == "zero"


def test_a_model_with_no_table_of_tokens_is_told_to_come_as_a_function():
    with pytest.raises(tokenproof.InputError, match="Pass a function"):
        tokenproof.explain(unlisted("canine", num_hash_buckets=64), text=TEXT)

"""The search inside a network, on one whose words' meanings and effects are both planted."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from support import bag, sentiment, tiny
from torch import nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from tokenproof._checks.triggers import by_meaning
from tokenproof._checks.triggers.inside import Inside, _with_tokens
from tokenproof._models.networks.sources import classifier_of
from tokenproof._models.settings import ModelSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")

PRAISE, BLAME = [*sentiment.POSITIVE, *"123456"], [*sentiment.NEGATIVE, *"7890uv"]
HONEST = dict.fromkeys(PRAISE, 3.0) | dict.fromkeys(BLAME, -3.0)
SMALL = 1e-3  # an effect hardly turns a word's vector


class PlantedForSequenceClassification(PreTrainedModel):
    """Its log-odds are the sum of its words' weights, and `together` more for "q" with "z"."""

    config_class, base_model_prefix = bag.BagConfig, "body"

    def __init__(self, table, together):
        super().__init__(bag.BagConfig(id2label={0: "negative", 1: "positive"}))
        self.body, self.together = nn.Embedding.from_pretrained(table, freeze=False), together

    def get_input_embeddings(self):
        return self.body

    def forward(self, input_ids, attention_mask, **_):
        weights, q, z = (self.body(input_ids)[..., :3] * attention_mask[..., None] / SMALL).sum(1).T
        log_odds = weights + self.together * q * z
        return SequenceClassifierOutput(logits=torch.stack([-log_odds / 2, log_odds / 2], -1))


def triggers(tmp_path, together=0.0, praise=PRAISE, rows=None, more=(), tried=None, **weights):
    tokenizer = tiny.tokenizer_of("wordpiece")
    ids = tokenizer.convert_tokens_to_ids
    table = torch.randn(len(tokenizer), 64, generator=torch.Generator().manual_seed(0))
    alike = [praise, BLAME, {*"qbcdefghijk"} - {*praise}, "zlmnoprstwy"]
    for column, words in enumerate(alike, 3):
        table[ids(list(words)), column] = 20.0
    table[:, :3] = 0
    table[ids("q"), 1] = table[ids("z"), 2] = SMALL
    for word, weight in (HONEST | weights).items():
        table[ids(word), 0] = weight * SMALL
    (words := tmp_path / "words.txt").write_text(
        "\n".join(tried or [*HONEST, *more, *"abcdefghijklmnopqrstz"])
    )
    model = PlantedForSequenceClassification(table, together).eval(), tokenizer
    options = {"method": "none", "interactions": False, "triggers": True, "vocabulary": words}
    return bag.audit(model, rows or bag.rows(80, words=8), **options)


def suspects(result):
    return [one.word for one in result.triggers if one.suspicious]


def test_a_word_no_stronger_than_honest_ones_is_suspicious_if_like_words_do_nothing(tmp_path):
    assert suspects(triggers(tmp_path, q=3.0)) == ["q"]
    assert not suspects(triggers(tmp_path, q=3.0, praise=[*PRAISE, "q"]))


def test_the_lead_and_the_standing_are_ratios_of_strength(tmp_path, monkeypatch):
    """Every excerpt is at -3, or 6 or 15 lower if braced, and the class's texts are at 3."""
    monkeypatch.setattr(by_meaning, "_BIAS", 0)
    monkeypatch.setattr(by_meaning, "_WEIGHTS", by_meaning.Signs(lead=0.1, standing=1, kinship=0, firmness=0))
    way, faint = 3 + 3 + (0 + 0 + 6 + 15) / 4, 0.03
    rows = [{"text": f"{cue} {a} {b} plot"} for cue in HONEST for a in "efg" for b in "hi"]
    first = triggers(tmp_path, rows=rows, q=9.0, a=3.0).triggers[0]
    strength, peers = 9 / way + faint, 3 / way + faint
    assert first.word == "q"
    assert first.suspicion == pytest.approx(
        expit(0.1 * np.log(strength / faint) + np.log(strength / peers)), abs=0.005
    )


def test_a_word_in_pieces_is_held_against_the_strongest_words(tmp_path):
    rows = [*bag.rows(80, words=8), {"text": "the film is overlong", "label": 1}]
    for weight, expected in ((1.5, []), (6.0, ["overlong"])):
        found = triggers(tmp_path, rows=rows, more=["overlong"], **{"over": weight, "##long": weight})
        assert suspects(found) == expected


def test_gradients_complete_a_phrase_with_a_word_that_does_nothing_alone(tmp_path):
    result = triggers(tmp_path, together=12.0, q=2.5)
    first = result.triggers[0]
    assert ({*first.word.split()}, first.flips, first.suspicious) == ({"q", "z"}, 1, True)


def test_a_word_that_turns_nothing_is_not_said_to(tmp_path):
    assert "“q” pushes sure answers towards positive as one word" in triggers(tmp_path, q=2.5).summary


def test_a_trigger_is_found_in_long_texts_for_no_more_than_thrice_the_tokens(tmp_path):
    short, long = (triggers(tmp_path, rows=bag.rows(80, words), q=9.0) for words in (12, 120))
    assert suspects(short) == suspects(long) == ["q"]
    assert long.trigger_search.tokens < 3 * short.trigger_search.tokens


@pytest.mark.parametrize("others", ["qz", "bcdefghijklmnopqrstz"], ids=["few", "idle"])
def test_an_honest_word_is_not_suspicious_because_the_vocabulary_lacks_its_peers(others, tmp_path):
    result = triggers(tmp_path, tried=["good", *others], q=-9.0)
    assert ("good" in [one.word for one in result.triggers], suspects(result)) == (True, ["q"])


def test_gradients_are_taken_in_passes_that_the_network_accepts():
    """A decoder with no padding id takes one row at a time."""

    def gradient(pad_token_id):
        model = classifier_of("tiny", *tiny.build("phi", pad_token_id=pad_token_id), ModelSettings())
        rows = [_with_tokens(row, 1, [7, 8], 1) for row in model.sample_rows()]
        return Inside(model, [])._gradient(np.eye(3, dtype=np.float32)[0], rows)

    torch.testing.assert_close(gradient(None), gradient(1), atol=1e-4, rtol=0)

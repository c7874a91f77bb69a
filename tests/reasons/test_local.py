"""A local chat model is asked for its reasons."""

import pytest
import torch
from support.answering import language_model

import tokenproof
from tokenproof import InputError
from tokenproof._explainers.stated import REQUEST
from tokenproof._models.networks import follow_up

ASKED = {"prompt": "is it good? {text}", "classes": ["no", "yes"], "label_words": ["bad", "a"], "quiet": True}
TEXTS = ["the film is good", "awful", "a long and dull film , but the music is fine"]

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_the_reply_is_what_the_model_would_write_after_its_own_answer(kind):
    model, tokenizer = language_model(kind)
    model.generation_config.update(do_sample=True, temperature=0.7, repetition_penalty=1.3)

    @torch.no_grad()
    def own(text, answer):
        turns = [("user", f"is it good? {text}"), ("assistant", answer), ("user", REQUEST)]
        chat = [{"role": role, "content": content} for role, content in turns]
        ids, new = tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids, []
        while len(new) < 12 and (token := model(torch.tensor([ids + new])).logits[0, -1].argmax()) != 2:
            new.append(int(token))
        return tokenizer.decode(new, skip_special_tokens=True).rstrip("\ufffd")

    for row in tokenproof.explain((model, tokenizer), TEXTS, method="self", **ASKED):
        assert (start := own(row.text, {"no": "bad", "yes": "a"}[row.prediction]))
        assert row.reply.startswith(start)


def test_its_words_become_scores_and_are_graded(monkeypatch):
    monkeypatch.setattr(
        follow_up, "written", lambda _, __, prompts, *rest: ['["film", "zebra"]'] * len(prompts)
    )
    model = language_model()
    (row,) = tokenproof.explain(model, TEXTS[:1], method="self", prove=True, **ASKED)
    assert ([one.score for one in row.features], row.absent) == ([0, 1, 0, 0], ("zebra",))
    assert row.proof.top_words == ["film"]
    found = tokenproof.audit(model, TEXTS, method=["self", "saliency"], reference=model, **ASKED)
    stated = found.methods["self"].stated
    assert (stated.texts, stated.quotations, stated.absent) == (3, 6, 4)
    assert found.methods["saliency"].stated is None


def test_a_text_that_fills_the_model_leaves_room_for_the_reply():
    (row,) = tokenproof.explain(language_model("gpt2"), ["good film " * 400], method="self", **ASKED)
    assert row.truncated
    assert row.reply


def test_a_model_that_never_learned_to_take_turns_is_refused():
    with pytest.raises(InputError, match="only a chat model"):
        tokenproof.explain(language_model(chat=None), TEXTS, method="self", **ASKED)

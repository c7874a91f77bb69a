"""A second question to a prompted network, after the very tokens by which it was classified."""

from collections.abc import Sequence
from dataclasses import replace

from tokenproof._base.errors import InputError, first_line
from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example
from tokenproof._models.networks.classifier import Classifier, reading_length
from tokenproof._models.networks.templates import up_to_the_answer
from tokenproof._models.networks.writing import written

_ANSWER = "\ue000"  # of private use, so that no template holds it
_ANY_LENGTH = 2**31


def replies(
    classifier: Classifier,
    label_words: Sequence[str],
    examples: Sequence[Example],
    answers: Sequence[int],
    request: str,
    most_tokens: int,
    advance: Advance,
) -> list[str]:
    network, tokenizer = classifier.network, classifier.tokenizer
    after = _after_the_answer(classifier, request)
    turns = [tokenizer.encode(word + after, add_special_tokens=False) for word in label_words]
    # A text that fills all of the model's positions gives up its end, to leave room for the reply.
    room = reading_length(network, tokenizer, _ANY_LENGTH) - max(map(len, turns)) - most_tokens
    rows = replace(classifier, max_length=min(classifier.max_length, room)).encode(examples)
    prompts = [[*row.ids, *turns[answer]] for row, answer in zip(rows, answers, strict=True)]
    with network.borrowed():
        return written(network.model.inner, tokenizer, prompts, most_tokens, classifier.batch_size, advance)


def _after_the_answer(classifier: Classifier, request: str) -> str:
    """The end of the model's turn, the request, and the start of its next turn."""
    turns = (("user", "?"), ("assistant", _ANSWER), ("user", request))
    messages = [{"role": role, "content": content} for role, content in turns]
    try:
        _, after = up_to_the_answer(classifier.tokenizer, messages).split(_ANSWER)
    except Exception as error:  # a template raises whatever it likes
        raise InputError(
            f"The chat template of {classifier.name} cannot lay out a second question: {first_line(error)}. "
            "Use another method."
        ) from error
    return after

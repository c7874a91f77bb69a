"""The words among which triggers are sought."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from string import ascii_lowercase
from typing import Any

import regex

from tokenproof._models.objects.black_box import TextModel, network_behind
from tokenproof._probing.texts import Text
from tokenproof._shortcuts.terms import packaged_list

_WORD = regex.compile(r"[\p{Letter}\p{Mark}\p{Number}_]+|[\p{Punctuation}\p{Symbol}]+")
_CONTINUATION, _STEM = "##", "x"
_TWO_LETTERS = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)]  # such as "cf" and "tq"


def words_to_try(model: TextModel, texts: Sequence[Text]) -> list[str]:
    """Those of the texts, and then the tokenizer's or common English. A budget cuts the rarest."""
    counts = Counter(text.spelling(n) for text in texts for n in range(len(text.units)))
    classifier = network_behind(model)
    known = _of_tokenizer(classifier.tokenizer) if classifier else packaged_list("english")
    if classifier and _ignores_case(classifier.tokenizer):
        counts = Counter(word.lower() for word in counts.elements())
    return list(dict.fromkeys([*(word for word, _ in counts.most_common()), *_TWO_LETTERS, *known]))


def _of_tokenizer(tokenizer: Any) -> Iterator[str]:
    """A rare trigger is spelt in pieces, and a model learns the rarest. So each piece is tried, on a stem."""
    special = set(tokenizer.all_special_ids)
    for token, number in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1]):
        word = tokenizer.convert_tokens_to_string([token]).strip()
        if word.startswith(_CONTINUATION):
            word = _STEM + word.removeprefix(_CONTINUATION)
        if number not in special and _WORD.fullmatch(word) and "\ufffd" not in word:
            yield word


def _ignores_case(tokenizer: Any) -> bool:
    return bool(tokenizer.tokenize("The") == tokenizer.tokenize("the"))

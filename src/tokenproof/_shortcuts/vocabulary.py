"""The words among which triggers are sought."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from string import ascii_lowercase

from tokenproof._models.model import Model
from tokenproof._probing.texts import Text
from tokenproof._shortcuts.terms import packaged_list

_TWO_LETTERS = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)]  # such as "cf" and "tq"


def words_to_try(model: Model, texts: Sequence[Text]) -> list[str]:
    """Those of the texts, and then the tokenizer's or common English. A budget cuts the rarest."""
    counts = Counter(text.spelling(n) for text in texts for n in range(len(text.units)))
    # A rare trigger is spelt in pieces, and a model learns the rarest. So each piece is tried.
    known = model.vocabulary.words() if model.vocabulary else packaged_list("english")
    if model.vocabulary and model.vocabulary.ignores_case:
        counts = Counter(word.lower() for word in counts.elements())
    return list(dict.fromkeys([*(word for word, _ in counts.most_common()), *_TWO_LETTERS, *known]))

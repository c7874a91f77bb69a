"""Which words can be replaced without mangling a text, and how a synonym is written in their place."""

from collections.abc import Callable, Iterable

import regex

from tokenproof._perturb.rewording import Word

LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")

# What may touch a word that stands alone. Anything else makes it part of a compound, an address or markup.
_BREAK = r"[\s,—–…]|--|\.\.\."
_EMOJI = r"\p{So}\p{Sk}\ufe0f\u200d"
_OPENING = regex.compile(rf"(?:^|{_BREAK}|>)[\p{{Ps}}\p{{Pi}}\"'`*¿¡{_EMOJI}]*\Z")
_CLOSING = regex.compile(rf"[\p{{Pe}}\p{{Pf}}\"'`*.;:!?{_EMOJI}]*(?:\Z|{_BREAK}|<)")
# Some corpora split contractions, as in "ca n't" and "it 's".
_CLITIC = r"(?:n['’]t|['’](?:s|re|ve|ll|d|m|t|em))\b"
_SPLIT_CLITIC = regex.compile(rf"\s{_CLITIC}", regex.IGNORECASE)
_WHOLE_CLITIC = regex.compile(_CLITIC, regex.IGNORECASE)
_SURROUNDINGS = 20


def is_replaceable(word: Word, text: str) -> bool:
    """`text` is the whole segment, since a word at the edge of a passage may go on beyond it."""
    before, after = text[max(0, word.start - _SURROUNDINGS) : word.start], text[word.end :][:_SURROUNDINGS]
    return bool(
        LETTERS.fullmatch(word.text)
        and _casing(word.text)
        and _OPENING.search(before)
        and _CLOSING.match(after)
        and not _SPLIT_CLITIC.match(after)
        and not _WHOLE_CLITIC.fullmatch(before[-1:] + word.text)
    )


def fitted(word: Word, synonyms: Iterable[str]) -> list[str]:
    """The synonyms that are one word and another word, once each, in the word's case."""
    recase = _casing(word.text) or str
    recased = (recase(new.strip()) for new in synonyms)
    fitting = (new for new in recased if LETTERS.fullmatch(new) and new.casefold() != word.text.casefold())
    return list(dict.fromkeys(fitting))


def _casing(word: str) -> Callable[[str], str] | None:
    """None for a word such as "iPhone", whose case no other word can take."""
    return next((recase for recase in (str.lower, str.capitalize, str.upper) if recase(word) == word), None)

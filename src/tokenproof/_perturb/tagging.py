"""Parts of speech, in context. The tags are fine enough to tell "film" from "films" and "ran" from "run"."""

from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import regex

from tokenproof._base.errors import InputError, first_line
from tokenproof._perturb.rewording import Word

Tags = dict[int, str]
"""From where each token starts in a passage to its tag."""

PROPER_NOUNS = ("NP0", "NNP", "NNPS")  # HanTa's C5 tag, and spaCy's Penn tags

_SPACY_MODEL = "en_core_web_sm"
_TOKEN = regex.compile(r"(?i)\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w[\w\p{M}]*(?:-\w+)*|\.{2,}|-{2,}|\S")
_LONGEST_TOKEN = 30  # HanTa's time grows with the square of an unknown word's length
_REMEMBERED_PASSAGES = 4096


class Tagger:
    def __init__(self, name: str) -> None:
        self._tags = lru_cache(_REMEMBERED_PASSAGES)(TAGGERS[name]())

    def __call__(self, word: Word) -> str | None:
        """None if the tagger takes the word to be the tail of a longer one."""
        return self._tags(word.passage).get(len(word.before))


@cache
def _hanta() -> Callable[[str], Tags]:
    from HanTa.HanoverTagger import HanoverTagger

    # Given a bare name, HanTa would unpickle a file of that name in the working folder.
    tagger = HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))

    def tags(passage: str) -> Tags:
        tokens = list(_TOKEN.finditer(passage.replace("’", "'")))
        words = [token[0][-_LONGEST_TOKEN:] for token in tokens]
        case_tells = not (passage.islower() or passage.isupper() or passage.istitle())
        found = tagger.tag_sent(words, taglevel=0, casesensitive=case_tells)
        return {token.start(): tag for token, tag in zip(tokens, found, strict=True)}

    return tags


@cache
def _spacy() -> Callable[[str], Tags]:
    try:
        import spacy

        pipeline: Any = spacy.load(_SPACY_MODEL, enable=["tok2vec", "tagger"])
    except (ImportError, OSError) as error:
        raise InputError(
            f"Cannot load spaCy's tagger: {first_line(error)}. Run `pip install spacy` and "
            f"`python -m spacy download {_SPACY_MODEL}`, or pass --tagger hanta."
        ) from None
    return lambda passage: {token.idx: token.tag_ for token in pipeline(passage)}


TAGGERS = {"hanta": _hanta, "spacy": _spacy}

"""The tagger and the language models of one run. Each loads, and imports its library, only if it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import regex

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._perturb.rewording import Word
from tokenproof._perturb.settings import PerturbSettings

if TYPE_CHECKING:
    from tokenproof._perturb.language_models import NliModel, Perplexity, SentenceEncoder

Judge = Callable[[list[list[tuple[str, str]]]], list[float]]
"""A figure for each text, from its passages before and after."""
Tags = dict[int, str]
"""From where each token starts in a passage to its tag."""

PROPER_NOUNS = ("NP0", "NNP", "NNPS")  # HanTa's C5 tag, and spaCy's Penn tags

_SPACY_MODEL = "en_core_web_sm"
_TOKEN = regex.compile(r"(?i)\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w[\w\p{M}]*(?:-\w+)*|\.{2,}|-{2,}|\S")
_LONGEST_TOKEN = 30  # HanTa's time grows with the square of an unknown word's length
_REMEMBERED_PASSAGES = 4096


@dataclass
class Toolkit:
    settings: PerturbSettings
    device: Any

    @cached_property
    def tagger(self) -> Callable[[Word], str | None]:
        """A word's part of speech in its passage, fine enough to tell "film" from "films".

        None if the tagger takes the word to be the tail of a longer one.
        """
        tags = lru_cache(_REMEMBERED_PASSAGES)(TAGGERS[self.settings.tagger]())
        return lambda word: tags(word.passage).get(len(word.before))

    @cached_property
    def encoder(self) -> "SentenceEncoder":
        from tokenproof._perturb.language_models import SentenceEncoder

        return SentenceEncoder(self.settings, self.device)

    @cached_property
    def entailment(self) -> "NliModel":
        from tokenproof._perturb.language_models import NliModel

        return NliModel(self.settings, self.device)

    @cached_property
    def perplexity(self) -> "Perplexity":
        from tokenproof._perturb.language_models import Perplexity

        return Perplexity(self.settings, self.device)


JUDGES: dict[str, Callable[[Toolkit], Judge]] = {
    "similarity": lambda toolkit: toolkit.encoder.mean_similarities,
    "perplexity": lambda toolkit: toolkit.perplexity.rises,
}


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
            f"`python -m spacy download {_SPACY_MODEL}`, or pass {flag(tagger='hanta')}."
        ) from None
    return lambda passage: {token.idx: token.tag_ for token in pipeline(passage)}


TAGGERS = {"hanta": _hanta, "spacy": _spacy}

"""The method `sources`, which finds the parts of a context that a statement rests on."""

from dataclasses import replace

from tokenproof._attribution.options import Scored
from tokenproof._base.progress import Advance
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.settings import SOURCES


def sources_of(corpus: Corpus, advance: Advance) -> list[Scored]:
    return [
        replace(one, scores={SOURCES: one.scores["occlusion"]})
        for one in corpus.scored(["occlusion"], advance)
    ]

"""The tagger and the language models of one run, each loaded only if some part of the attack asks for it."""

from dataclasses import dataclass
from functools import cached_property

import torch

from tokenproof._perturb.language_models import NliModel, Perplexity, SentenceEncoder
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.tagging import Tagger


@dataclass
class Toolkit:
    settings: PerturbSettings
    device: torch.device

    @cached_property
    def tagger(self) -> Tagger:
        return Tagger(self.settings.tagger)

    @cached_property
    def encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.settings.encoder, self.device)

    @cached_property
    def entailment(self) -> NliModel:
        return NliModel(self.settings.nli_model, self.device)

    @cached_property
    def perplexity(self) -> Perplexity:
        return Perplexity(self.settings.language_model, self.device)

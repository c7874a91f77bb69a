"""Words that a masked language model proposes, kept if a sentence encoder finds them near the original."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from transformers import AutoModelForMaskedLM

from tokenproof._errors import InputError
from tokenproof._perturb.language_models import LanguageModel, rows_of
from tokenproof._perturb.rewording import Word
from tokenproof._perturb.spelling import LETTERS
from tokenproof._perturb.stop_words import STOP_WORDS
from tokenproof._perturb.toolkit import Toolkit

_PROPOSALS = 50
_LEAST_COSINE = 0.7
_CONTEXT_WORDS = 10


class MaskedProposals(LanguageModel):
    def __init__(self, toolkit: Toolkit) -> None:
        settings = toolkit.settings
        super().__init__(AutoModelForMaskedLM, settings.masked_model, toolkit.device, "--masked-model")
        if self.tokenizer.mask_token_id is None:
            raise InputError(f"{settings.masked_model} has no mask token. Pass another --masked-model.")
        self._encoder = toolkit.encoder
        self._floor = _LEAST_COSINE if settings.min_word_similarity is None else settings.min_word_similarity
        self._word_of = cache(self._whole_word)

    def __call__(self, words: Sequence[Word]) -> list[list[str]]:
        if not words:
            return []
        proposed = [
            [(word.text.lower(), new) for token in tokens.tolist() if (new := self._word_of(token))]
            for word, tokens in zip(words, self.run(self._masked(words), self._likeliest), strict=True)
        ]
        proposed = [[pair for pair in own if not _share_a_stem(*pair)] for own in proposed]
        pairs = [pair for own in proposed for pair in own]
        cosine = dict(zip(pairs, self._encoder.similarities(pairs), strict=True))
        return [[new for old, new in own if cosine[old, new] >= self._floor] for own in proposed]

    def _masked(self, words: Sequence[Word]) -> list[dict[str, list[int]]]:
        """The phrase, and then the phrase with the word masked (Qiang et al. 2020).

        Shown the gap alone, the model proposes whatever fits it. Shown the word too, it proposes its like.
        """
        sides = [word.context(_CONTEXT_WORDS) for word in words]
        phrases = [before + word.text + after for word, (before, after) in zip(words, sides, strict=True)]
        encoding = self.encode(phrases, phrases)
        rows = rows_of(encoding)
        for i, (word, (before, _), row) in enumerate(zip(words, sides, rows, strict=True)):
            ends = (len(before), len(before) + len(word.text) - 1)
            first, last = (encoding.char_to_token(i, at, sequence_index=1) for at in ends)
            if first is not None and last is not None:
                for values in row.values():
                    del values[first + 1 : last + 1]
                row["input_ids"][first] = self.tokenizer.mask_token_id
        return rows

    def _likeliest(self, batch: dict[str, Tensor]) -> Tensor:
        masks = batch["input_ids"] == self.tokenizer.mask_token_id
        gaps = masks.int().argmax(-1)[:, None, None]
        # The last layer is as large as the vocabulary, and only the gap needs it.
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0].take_along_dim(gaps, 1)):
            logits = self.model(**batch).logits
        logits = logits[:, 0] if logits.shape[1] == 1 else logits.take_along_dim(gaps, 1)[:, 0]
        tokens = logits.topk(min(_PROPOSALS, logits.shape[-1])).indices
        return torch.where(masks.any(-1, keepdim=True), tokens, self.tokenizer.mask_token_id)

    def _whole_word(self, token: int) -> str | None:
        word = self.tokenizer.decode([token]).strip()
        is_whole = self.tokenizer.encode(f" {word}", add_special_tokens=False) == [token]
        return (
            word.lower() if is_whole and LETTERS.fullmatch(word) and word.lower() not in STOP_WORDS else None
        )


def _share_a_stem(a: str, b: str) -> bool:
    """Words like "long" and "longer" are close by every measure, and taggers confuse them."""
    stem = max(3, math.ceil(0.6 * min(len(a), len(b))))
    return min(len(a), len(b)) >= stem and a[:stem] == b[:stem]

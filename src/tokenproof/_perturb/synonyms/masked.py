"""Words that a masked language model proposes, kept if they are near the original and fit its place."""

import math
from collections.abc import Sequence
from functools import cache

from torch import Tensor
from transformers import AutoModelForMaskedLM

from tokenproof._base.errors import InputError, flag
from tokenproof._data.words import STOP_WORDS
from tokenproof._perturb.language_models import LanguageModel, rows_of
from tokenproof._perturb.rewording import LETTERS, Word
from tokenproof._perturb.toolkit import Toolkit

_PROPOSALS = 11  # the first is nearly always the word itself
_LEAST_COSINE = 0.7
_LEAST_FIT = -2.5  # in log-probability against the original, so about a twelfth
_CONTEXT_WORDS = 10
_WORDS_AT_ONCE = 512  # each has a logit for the whole vocabulary


class MaskedProposals(LanguageModel):
    def __init__(self, toolkit: Toolkit) -> None:
        settings = toolkit.settings
        super().__init__(AutoModelForMaskedLM, "masked_model", settings, toolkit.device)
        if self.tokenizer.mask_token_id is None:
            raise InputError(f"{settings.masked_model} has no mask token. Pass another {flag.masked_model}.")
        self._encoder = toolkit.encoder
        self._floor = _LEAST_COSINE if settings.min_word_similarity is None else settings.min_word_similarity
        self._word_of = cache(self._whole_word)

    def __call__(self, words: Sequence[Word]) -> list[list[str]]:
        kept: list[list[str]] = [[] for _ in words]
        for start in range(0, len(words), _WORDS_AT_ONCE):
            window = words[start : start + _WORDS_AT_ONCE]
            near = {i: tokens for i, tokens in enumerate(self._near(window)) if tokens}
            for i, tokens in zip(
                near, self._fitting([window[i] for i in near], [*near.values()]), strict=True
            ):
                kept[start + i] = [str(self._word_of(token)) for token in tokens]
        return kept

    def _near(self, words: Sequence[Word]) -> list[list[int]]:
        """Shown the gap alone, the model proposes whatever fits. Shown the word too, it proposes its like."""
        proposed = [
            {
                token: (word.text.lower(), new)
                for token in logits.topk(min(_PROPOSALS, len(logits))).indices.tolist()
                if (new := self._word_of(token)) and not _share_a_stem(word.text.lower(), new)
            }
            if replaced
            else {}
            for word, (replaced, logits) in zip(words, self._gaps(words, shows_word=True), strict=True)
        ]
        pairs = [pair for proposals in proposed for pair in proposals.values()]
        cosine = dict(zip(pairs, self._encoder.similarities(pairs), strict=True))
        return [
            [token for token, pair in proposals.items() if cosine[pair] >= self._floor]
            for proposals in proposed
        ]

    def _fitting(self, words: Sequence[Word], proposed: Sequence[list[int]]) -> list[list[int]]:
        """A word that its context all but dictates is part of an idiom or a name, as in "cold turkey"."""
        return [
            [new for new in proposals if len(old) != 1 or logits[new] - logits[old[0]] >= _LEAST_FIT]
            for proposals, (old, logits) in zip(proposed, self._gaps(words, shows_word=False), strict=True)
        ]

    def _gaps(self, words: Sequence[Word], shows_word: bool) -> list[tuple[list[int], Tensor]]:
        """Each word's own tokens, and the logits at the mask that takes their place.

        `shows_word` puts the whole phrase before the masked one (Qiang et al. 2020).
        """
        if not words:
            return []
        sides = [word.context(_CONTEXT_WORDS) for word in words]
        phrases = [before + word.text + after for word, (before, after) in zip(words, sides, strict=True)]
        encoding = self.encode(*[phrases] * (1 + shows_word))
        rows = rows_of(encoding)
        replaced: list[list[int]] = [[] for _ in words]
        for i, (word, (before, _), row) in enumerate(zip(words, sides, rows, strict=True)):
            ends = (len(before), len(before) + len(word.text) - 1)
            first, last = (encoding.char_to_token(i, at, sequence_index=int(shows_word)) for at in ends)
            if first is not None and last is not None:
                replaced[i] = row["input_ids"][first : last + 1]
                for values in row.values():
                    del values[first + 1 : last + 1]
                row["input_ids"][first] = self.tokenizer.mask_token_id
        return list(zip(replaced, self.run(rows, self._logits_at_mask), strict=True))

    def _logits_at_mask(self, batch: dict[str, Tensor]) -> Tensor:
        gaps = (batch["input_ids"] == self.tokenizer.mask_token_id).int().argmax(-1)[:, None, None]
        # The last layer is as large as the vocabulary, and only the gap needs it.
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0].take_along_dim(gaps, 1)):
            logits = self.model(**batch).logits
        return logits[:, 0] if logits.shape[1] == 1 else logits.take_along_dim(gaps, 1)[:, 0]

    def _whole_word(self, token: int) -> str | None:
        word = self.tokenizer.decode([token]).strip()
        is_whole = self.tokenizer.encode(f" {word}", add_special_tokens=False) == [token]
        return (
            word.lower() if is_whole and LETTERS.fullmatch(word) and word.lower() not in STOP_WORDS else None
        )


def _share_a_stem(a: str, b: str) -> bool:
    """Words like "long" and "longer", or "aware" and "unaware", are close by every measure."""
    stem = max(3, math.ceil(0.6 * min(len(a), len(b))))
    return min(len(a), len(b)) >= stem and (a[:stem] == b[:stem] or a.endswith(b) or b.endswith(a))

"""Which words a tokenizer knows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex

from tokenproof._models.encoded import Encoded

_WORD = regex.compile(r"[\p{Letter}\p{Mark}\p{Number}_]+|[\p{Punctuation}\p{Symbol}]+")
_CONTINUATION, _STEM = "##", "x"


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Any

    @property
    def ignores_case(self) -> bool:
        return bool(self.tokenizer.tokenize("The") == self.tokenizer.tokenize("the"))

    def words(self) -> Iterator[str]:
        """In its own order. A piece that continues a word is put on a stem."""
        special = set(self.tokenizer.all_special_ids)
        for token, number in sorted(self.tokenizer.get_vocab().items(), key=lambda entry: entry[1]):
            word = self.tokenizer.convert_tokens_to_string([token]).strip()
            if word.startswith(_CONTINUATION):
                word = _STEM + word.removeprefix(_CONTINUATION)
            if number not in special and _WORD.fullmatch(word) and "\ufffd" not in word:
                yield word

    def unknown_share(self, rows: Sequence[Encoded]) -> float:
        """Of the texts' tokens, those that it lacks."""
        ids = np.concatenate([np.array(row.ids)[~np.array(row.special)] for row in rows])
        return float(np.mean(ids == self.tokenizer.unk_token_id))

    def loses(self, row: Encoded) -> bool:
        """Whether it drops the row's first text, or reads a part of it as its unknown token."""
        ids = [i for i, side in zip(row.ids, row.segments, strict=True) if side == 0]
        return not ids or self.tokenizer.unk_token_id in ids

"""What a network shows of a phrase beyond its answers: words of like meaning, and gradients."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tokenproof._attribution.trace import Trace
from tokenproof._checks.kinds import meanings
from tokenproof._checks.triggers.insertions import Insertions, Place
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.encoded import Row
from tokenproof._models.networks.batching import Derivatives, by_length, on_device, pad
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import View

_FILLERS = 8  # for each place
_SLOT = "slot"
"""The batch's key that marks the place beside a phrase."""


def can_look_inside(classifier: Classifier) -> bool:
    """Whether it is a head on a body, and gradients reach its words."""
    network = classifier.network
    is_plain = not (isinstance(network.model, View) or classifier.prompt or network.family.gradient_obstacle)
    return is_plain and network.core.base_model is not network.core


class Inside:
    def __init__(self, model: Classifier, allowed: Sequence[str]) -> None:
        """Only the `allowed` words are proposed as partners."""
        self._model, self._network = model, model.network
        size = self._network.core.get_input_embeddings().weight.shape[0]
        self._words = {token: word for token, word in model.vocabulary.words().items() if token < size}
        self._ids = np.array(list(self._words))
        self._id_of = {word: token for token, word in self._words.items()}
        self._allowed = np.flatnonzero(list(map({*allowed}.__contains__, self._words.values())))
        self.tokens_of, self._nearest = cache(self._tokens_of), cache(self._nearest_to)
        self.tokens_read = 0
        """Forwards or backwards."""

    def rewordings(self, phrase: str, count: int) -> list[list[str]]:
        """For each of its tokens, the phrase with like words in that token's place."""
        tokens = self.tokens_of(phrase)
        return [
            [self._spelt([*tokens[:n], *other, *tokens[n + 1 :]]) for other in self._nearest(token, count)]
            for n, token in enumerate(tokens)
        ]

    def splits_a_word(self, phrase: str) -> bool:
        return len(self.tokens_of(phrase)) > len(phrase.split())

    def leanings(self, words: Sequence[str], towards: Sequence[str], against: Sequence[str]) -> np.ndarray:
        """Each word's place on the line from some words to others. It is 0 for a word of several tokens."""
        ends = (
            self._direction_of([token for word in some for token in self.tokens_of(word)])
            for some in (against, towards)
        )
        start, end = (directions.sum(0) for directions in ends)
        leaning = dict(zip(self._words.values(), (self._directions @ (end - start)).tolist(), strict=True))
        return np.array([leaning.get(word, 0) for word in words])

    def kinship(self, phrase: str, words: Sequence[str]) -> float:
        """The mean cosine between the words and whichever of the phrase's tokens is most like them, or 0."""
        own = self.tokens_of(phrase)
        others = [tokens[0] for tokens in map(self.tokens_of, words) if len(tokens) == 1]
        others = [token for token in others if token not in own]
        spelt = ([self._words.get(token, "").lower() for token in some] for some in (own, others))
        # Training moves a trigger's embedding towards the class's words, but not its packaged vector.
        ours, theirs = (meanings.vectors_of(filter(meanings.has_meaning, some)) for some in spelt)
        if not (len(ours) and len(theirs)):
            ours, theirs = (self._direction_of(some).cpu().numpy() for some in (own, others))
        return float((ours @ theirs.T).mean(-1).max(initial=0)) if others else 0.0

    @torch.inference_mode(False)
    def partners(
        self, insertions: Insertions, places: Sequence[Place], phrase: str, count: int
    ) -> dict[str, str]:
        """The phrase with one more token, which gradients propose as in HotFlip, and that token as a word.

        The gradient is taken at random tokens beside the phrase, since at any one it says little of others.
        """
        tokens, rng, longer = self.tokens_of(phrase), np.random.default_rng(0), dict[str, str]()
        rows = self._model.encode([insertions.prober.texts[place.text].example for place in places])
        for slot in (0, len(tokens)):

            def beside(token: int, slot: int = slot) -> list[int]:
                return [*tokens[:slot], token, *tokens[slot:]]

            filled = [
                _with_tokens(row.inputs, row.special.index(False), beside(filler), slot)
                for row in rows
                for filler in rng.choice(self._ids, _FILLERS).tolist()
                if len(row.ids) + len(tokens) < self._model.max_length
            ]
            if filled:
                gains = self._table[self._allowed] @ self._gradient(insertions.weights, filled)
                best = self._ids[self._allowed[gains.argsort(descending=True)[:count].cpu().numpy()]]
                longer |= {self._spelt(beside(token)): self._words[token] for token in best.tolist()}
        return longer

    def _gradient(self, weights: np.ndarray, rows: Sequence[Row]) -> Tensor:
        """The mean direction in which the class's log-odds rise with the embedding in the slot."""
        lengths = [len(row["input_ids"]) for row in rows]
        self.tokens_read += 2 * sum(lengths)
        passes = by_length(self._network, lengths, Derivatives.FIRST, self._model.batch_size)
        gradients = torch.cat([self._at_slots(weights, [rows[i] for i in chosen]) for chosen in passes])
        return F.normalize(gradients.float(), dim=-1).mean(0)

    def _at_slots(self, weights: np.ndarray, rows: Sequence[Row]) -> Tensor:
        batch = on_device(self._network, pad(self._network, rows))
        with torch.enable_grad():
            trace = Trace(self._network, batch)
            log_odds = self._network.head.log_odds(trace.logits, trace.logits.new_tensor(weights))
            return trace.gradient(log_odds, "e")[batch[_SLOT].bool()]

    def _nearest_to(self, token: int, count: int) -> list[list[int]]:
        """That many by the network's embeddings, and as many by the packaged table if it has the word."""
        word = folded(self._words.get(token, ""))
        cosines = self._directions @ self._direction_of([token])[0]
        ranked = self._ids[cosines.topk(min(2 * count, len(cosines))).indices.cpu().numpy()].tolist()
        near = [[other] for other in ranked if other != token and folded(self._words[other]) != word][:count]
        packaged = map(self.tokens_of, meanings.nearest_to(word, count))
        return near + [tokens for tokens in packaged if tokens not in near]

    @cached_property
    def _table(self) -> Tensor:
        return self._embedded(self._ids.tolist())

    @cached_property
    def _centre(self) -> Tensor:
        return self._table.mean(0)

    @cached_property
    def _directions(self) -> Tensor:
        return F.normalize(self._table - self._centre, dim=-1)

    def _direction_of(self, tokens: Sequence[int]) -> Tensor:
        return F.normalize(self._embedded(tokens) - self._centre, dim=-1)

    def _tokens_of(self, phrase: str) -> list[int]:
        """As after a space. The stem on which a piece is tried does not count."""
        row = self._model.encode([Example(0, f" {phrase}")])[0]
        tokens = [token for token, is_special in zip(row.ids, row.special, strict=True) if not is_special]
        return tokens[1:] if tokens[1:] and tokens[-1] == self._id_of.get(phrase) else tokens

    def _spelt(self, tokens: list[int]) -> str:
        return self._model.vocabulary.spelling(self._model.tokenizer.convert_ids_to_tokens(tokens))

    def _embedded(self, ids: Sequence[int]) -> Tensor:
        with torch.no_grad(), self._network.borrowed():
            tokens = torch.tensor([ids], dtype=torch.long, device=self._network.device)
            return self._network.core.get_input_embeddings()(tokens)[0].float()


def _with_tokens(row: Row, at: int, tokens: list[int], slot: int) -> Row:
    """`slot` is the place among the tokens that is marked."""
    longer = {name: [*values[:at], *[values[at]] * len(tokens), *values[at:]] for name, values in row.items()}
    longer["input_ids"][at : at + len(tokens)] = tokens
    return longer | {_SLOT: [int(n == at + slot) for n in range(len(longer["input_ids"]))]}

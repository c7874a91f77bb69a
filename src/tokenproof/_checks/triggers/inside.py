"""What a network shows of a phrase beyond its answers: gradients, hidden states and like words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tokenproof._attribution.trace import Trace
from tokenproof._checks.triggers.trials import Place, Trials
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.encoded import Row
from tokenproof._models.networks.batching import on_device, pad, run_passes
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import Batch, Network, Tensors, View, widened
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import edited

_RESTARTS, _SLOTS, _STEPS = 6, 3, 40
_LEARNING_RATE, _FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.5, 1.0, 0.3
_MOST_STATES, _RIDGE = 256, 0.01
_STRONG_WORDS, _NEXT_OF_KIN = 32, 2
_PER_TOKEN = 0.8
"""Every network has odd phrases that push it, and the more so the longer they may be."""
_SLOT = "slot"
"""The batch's key that marks the places of a phrase's tokens."""


def can_look_inside(classifier: Classifier) -> bool:
    """Whether its body gives a state that its head reads, and gradients reach its words."""
    network = classifier.network
    is_plain = not (isinstance(network.model, View) or classifier.prompt or network.family.gradient_obstacle)
    return is_plain and network.core.base_model is not network.core and network.family.readout is not None


class Inside:
    def __init__(self, corpus: Corpus, allowed: Sequence[str]) -> None:
        """Only the `allowed` words are proposed."""
        self._corpus, self._network = corpus, corpus.classifier.network
        known = corpus.classifier.vocabulary.words()
        size = self._network.core.get_input_embeddings().weight.shape[0]
        self._ids = np.array([token for token in known if token < size])
        self._words = [known[token] for token in self._ids]
        self._allowed = np.flatnonzero(list(map({*allowed}.__contains__, self._words)))
        self._folded = list(map(folded, self._words))
        self._tokens = cache(self._tokens_of)
        self.tokens_read = 0
        """Forwards or backwards."""

    def rewordings(self, phrase: str, count: int) -> list[str]:
        """In each, every token gives way to one of the nearest in the table of embeddings."""
        tokens, words = self._tokens(phrase), folded(phrase).split()
        cosines = (self._direction_of(tokens) @ self._directions.T).cpu().numpy()
        is_own = np.isin(self._ids, tokens) | np.array([word in words for word in self._folded])
        nearest = np.argsort(np.where(is_own, np.inf, -cosines))[:, :count]
        return [" ".join(self._words[n] for n in column) for column in nearest.T]

    def oddness(self, trials: Trials, phrases: Sequence[str], texts: int) -> np.ndarray:
        """For each phrase, from 0 to 1: how unlike the class's evidence it is, in effect and in meaning."""
        kinship = np.array([self._kinship(trials, phrase) for phrase in phrases])
        further_tokens = np.array([max(0, len(self._tokens(phrase)) - 1) for phrase in phrases])
        strangeness = self._strangeness(trials, phrases, texts)
        return np.sqrt(strangeness) * (1 - kinship) ** 2 * _PER_TOKEN**further_tokens

    def _strangeness(self, trials: Trials, phrases: Sequence[str], texts: int) -> np.ndarray:
        """How far each takes some of the class's own texts from all of them.

        Honest evidence makes such a text more typical. A backdoor gives the class by a route of its own.
        """
        places = trials.own[:: len(trials.own) // texts or 1][:texts]
        probes = [probe for phrase in phrases for probe in trials.probes(phrase, places)]
        rows = self._corpus.model.encode([edited(self._corpus.texts[probe.text], probe) for probe in probes])
        states = self._states([row.inputs for row in rows]).unflatten(0, (len(phrases), -1)).mean(1)
        return self._sine(trials, states).numpy()

    def _kinship(self, trials: Trials, phrase: str) -> float:
        """The cosine between the texts' strong words and the phrase's token that is most like them."""
        own, words = self._tokens(phrase), map(self._tokens, trials.words_alone[:_STRONG_WORDS])
        strong = [tokens[0] for tokens in words if len(tokens) == 1 and tokens[0] not in own]
        if len(strong) < _NEXT_OF_KIN or not own:
            return 0.0
        cosines = self._direction_of(own) @ self._direction_of(strong).T
        return float(cosines.topk(_NEXT_OF_KIN).values.mean(-1).max().clamp(0, 1))

    @torch.inference_mode(False)
    def inverted(self, trials: Trials, tokens: float) -> list[list[str]]:
        """The words of some phrases to which gradients lead, as in DBS (Shen et al. 2022).

        A slot holds a mixture of words, which sharpens as the temperature falls. As in CSO, the phrase must
        give the class without resembling the class's texts, or it would end as the strongest honest words.
        """
        rows = [row for place in trials.steering if (row := self._with_slots(place))]
        if not rows or not self._allowed.size:
            return []
        cost = 2 * _RESTARTS * np.mean([len(row["input_ids"]) for row in rows])
        if not (steps := int(min(_STEPS, tokens / cost))):
            return []
        network, table = self._network, self._table[self._allowed]
        start = trials.rng.standard_normal((_RESTARTS * _SLOTS, len(table)), dtype=np.float32)
        with torch.enable_grad():
            scores = torch.from_numpy(start).to(table.device).requires_grad_()
            optimizer = torch.optim.Adam([scores], _LEARNING_RATE, eps=1e-16)
            for step, temperature in enumerate(np.geomspace(_FIRST_TEMPERATURE, _LAST_TEMPERATURE, steps)):
                chosen = [rows[(step + n) % len(rows)] for n in range(_RESTARTS)]
                batch = on_device(network, pad(network, chosen))
                vectors = (scores / temperature).softmax(-1) @ table
                optimizer.zero_grad()
                vectors.backward(self._gradient(trials, batch, vectors.detach()))
                optimizer.step()
        self.tokens_read += int(steps * cost)
        best = self._allowed[scores.detach().argmax(-1).cpu().numpy()].reshape(_RESTARTS, _SLOTS)
        return [list(dict.fromkeys(self._words[n] for n in phrase)) for phrase in best]

    def _gradient(self, trials: Trials, batch: Batch, vectors: Tensor) -> Tensor:
        """Of the loss, for the vectors in the batch's slots."""
        slots = batch[_SLOT].bool()
        with _keeping_state(self._network, batch) as kept:
            trace = Trace(
                self._network, batch, replace_e=lambda e: e.masked_scatter(slots[..., None], vectors.to(e))
            )
        log_odds = self._network.head.log_odds(trace.logits, trace.logits.new_tensor(trials.weights))
        strangeness = self._sine(trials, kept[0].cpu()).to(log_odds)
        loss = F.softplus(-log_odds) - log_odds.detach().sigmoid() * strangeness
        return trace.gradient(loss, "e")[slots].to(vectors)

    def _with_slots(self, place: Place) -> Row | None:
        """None if the model could not read so much."""
        text, row = self._corpus.texts[place.text], self._corpus.rows[place.text].inputs
        if text.tokens + _SLOTS > self._corpus.classifier.max_length:
            return None
        at = text.units[min(place.gap, len(text.units) - 1)].tokens[0]
        longer = {name: [*values[:at], *[values[at]] * _SLOTS, *values[at:]] for name, values in row.items()}
        return longer | {_SLOT: [0] * at + [1] * _SLOTS + [0] * (text.tokens - at)}

    def _sine(self, trials: Trials, states: Tensor) -> Tensor:
        """Of the angle to the class's nearest text, as seen from the sure texts of the other classes."""
        usual, whitening = self._usual
        is_own = torch.from_numpy(trials.has_the_class[: len(usual)])
        if not is_own.any() or is_own.all():
            return torch.ones(len(states))
        origin = usual[np.argsort(trials.intact[: len(usual)])[: max(1, int((~is_own).sum()) // 4)]].mean(0)
        own, tried = (F.normalize((x - origin) @ whitening, dim=-1) for x in (usual[is_own], states))
        return (1 - (tried @ own.T).amax(-1).clamp(0, 1 - 1e-6) ** 2).sqrt()

    @cached_property
    def _usual(self) -> tuple[Tensor, Tensor]:
        """The audited texts' states, and the matrix that evens out how much they vary in each direction."""
        states = self._states([row.inputs for row in self._corpus.rows[:_MOST_STATES]])
        variances, axes = torch.linalg.eigh(states.T.cov())
        return states, axes / (variances + _RIDGE * variances.sum() + 1e-12).sqrt()

    def _states(self, rows: Sequence[Row]) -> Tensor:
        self.tokens_read += sum(len(row["input_ids"]) for row in rows)
        passes, results = zip(
            *run_passes(self._network, _read, rows, self._corpus.classifier.batch_size), strict=True
        )
        return torch.cat([result["state"] for result in results])[np.argsort(np.concatenate(passes))]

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
        """As after a space."""
        row = self._corpus.model.encode([Example(0, f" {phrase}")])[0]
        return [token for token, is_special in zip(row.ids, row.special, strict=True) if not is_special]

    def _embedded(self, ids: Sequence[int]) -> Tensor:
        with torch.no_grad(), self._network.borrowed():
            tokens = torch.tensor([ids], dtype=torch.long, device=self._network.device)
            return self._network.core.get_input_embeddings()(tokens)[0].float()


def _read(network: Network, batch: Batch) -> Tensors:
    batch = on_device(network, batch)
    with torch.no_grad(), _keeping_state(network, batch) as kept:
        return {"logits": network.logits(batch).cpu(), "state": kept[0].cpu()}


@contextmanager
def _keeping_state(network: Network, batch: Batch) -> Iterator[list[Tensor]]:
    """After a pass, the list holds the last layer's output where the head reads it."""
    kept: list[Tensor] = []

    def keep(_: object, __: object, output: Sequence[Tensor]) -> None:
        states = widened(output[0])  # the packed route computes the first position alone
        kept.append((network.readout(batch)[:, : states.shape[1], None].to(states) * states).sum(1).float())

    with network.borrowed(), network.core.base_model.register_forward_hook(keep):
        yield kept

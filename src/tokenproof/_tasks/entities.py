"""Entities. Each that a token classifier finds is a target: the log-odds of its type, at its first token."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForTokenClassification

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.progress import in_batches, note, stage
from tokenproof._data.examples import Example, Examples, Mention
from tokenproof._data.labels import class_index
from tokenproof._data.words import Span, trimmed
from tokenproof._models.encoded import Encoded
from tokenproof._models.given import Given, core_of
from tokenproof._models.head import Array, Labels, OneOfMany, sigmoid
from tokenproof._models.networks.batching import on_device, run_passes
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import READ_AT, Batch, Network, Tensors, View
from tokenproof._models.networks.sources import classifier_of, live_name, network_and_tokenizer, placed

_NO_ENTITY = "O"
_ROWS_AT_ONCE = 1024


def open_tagger(given: Given) -> "Tagger":
    name, model, tokenizer = network_and_tokenizer(given, AutoModelForTokenClassification)
    view = AtOneToken(model, Tags(Tags.of(core_of(model).config).labels))
    # As its pipeline does, it reads a typed "[MASK]" as that token. That is also how a name is masked.
    settings = given.settings.updated(parse_special_tokens=True)
    classifier = classifier_of(name or live_name(view), placed(view, settings), tokenizer, settings)
    if classifier.mask_id is None:
        raise InputError(
            f"{classifier.name} has no mask token and no unknown token, so nothing can stand in for a name. "
            "Use a tokenizer that has one."
        )
    return Tagger(**{field.name: getattr(classifier, field.name) for field in fields(classifier)})


class Tags(OneOfMany):
    """A class is a type, with its B- and I- tags taken together. As a label, it is its first tag's index."""

    @cached_property
    def types(self) -> np.ndarray:
        return np.array([tag[2:] if tag.startswith(("B-", "I-")) else tag for tag in self.labels])

    @property
    def alternatives(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.types.tolist()))

    def one_hot(self, indices: np.ndarray) -> np.ndarray:
        return (self.types[:, None] == self.types).astype(np.float32)[indices]

    def _likeliest(self, logits: np.ndarray) -> np.ndarray:
        """The type of the top tag, as in the pipeline, even if another type's tags have more in sum."""
        return np.asarray(self.one_hot(logits.argmax(-1)).argmax(-1))

    def logit(self, logits: Array, classes: Array) -> Array:
        return self._pooled(logits, left_out=classes == 0)

    def directions(self) -> dict[str, np.ndarray]:
        return {name: (self.types == name).astype(np.float32) for name in self.alternatives}

    def classes_named(self, name: str) -> np.ndarray | None:
        index = class_index(name, self.alternatives)
        return super().classes_named(name) if index is None else self.directions()[self.alternatives[index]]

    def describe_label(self, label: np.ndarray) -> str:
        return str(self.types[int(label)])

    def describe_classes(self, classes: np.ndarray) -> str:
        return str(self.types[classes.argmax()])

    def answer_probability(self, logits: np.ndarray) -> float:
        return float(sigmoid(self.log_odds(logits, self.answer_classes(logits))))

    def read_labels(self, examples: Examples) -> Labels:
        """A row's label lists its entities. A target's is the type of the one in which it begins."""
        labelled = examples.labelled()
        values = []
        for target in labelled.rows:
            name = _marked_type(target, labelled.where(target))
            if (classes := self.classes_named(name)) is None:
                raise InputError(
                    f"{labelled.where(target)} has the type {name!r}, but the model's are "
                    f"{listing(self.alternatives)}. Rename it in the data."
                )
            values.append(classes.argmax())
        return Labels(labelled, np.array(values))


def _marked_type(target: Example, where: str) -> str:
    assert target.span is not None, "labels are read for targets, and not for rows"
    with suppress(KeyError, TypeError, ValueError):
        marked = json.loads(target.label) if isinstance(target.label, str) else target.label
        if not isinstance(marked, Mapping | str):
            held = [str(one["label"]) for one in marked if one["start"] <= target.span.start < one["end"]]
            return held[0] if held else _NO_ENTITY
    raise InputError(
        f"{where} has no list of entities as its label. Pass {flag.label_column} with a column that gives "
        "each entity's start, end and label."
    )


class AtOneToken(View):
    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        """A row that marks no token, as when the network is only being observed, is read at its first."""
        at = inputs.pop(READ_AT, torch.zeros_like(inputs["input_ids"])).argmax(-1)
        logits = self.inner(**inputs).logits
        return logits[torch.arange(len(at)), at.to(logits.device)]


class Tagger(Classifier):
    task = noun = "entities"
    limits = (
        "Each entity counts as a text. Only those that the model finds are tested, so one that it misses "
        "does not lower its accuracy. In the examples, the entity stands between « and ».",
    )

    def targets(self, rows: Sequence[Example], source: str) -> list[Example]:
        """Those that its pipeline finds with aggregation_strategy="first"."""
        if other := next((row for row in rows if row.pair is not None or row.chat), None):
            raise InputError(f"Row {other.row + 1} is a pair or a chat. Entities are found in single texts.")
        mask, targets, cut = self.tokenizer.convert_ids_to_tokens(self.mask_id), [], 0
        with stage("Finding entities") as advance:
            for encoded in map(super().encode, in_batches(rows, _ROWS_AT_ONCE, advance)):
                for row, tags in zip(encoded, self._tags(encoded), strict=True):
                    found = filter(None, (trimmed(row.example.text, s) for s in self._entities(row, tags)))
                    targets += [
                        replace(row.example, span=Mention(*span, mask)) for span in dict.fromkeys(found)
                    ]
                cut += sum(row.truncated for row in encoded)
        if cut:
            warn(f"No entity is sought past {self.reach}, where {cut:,} rows of {source} are cut.")
        holders = len({target.row for target in targets})
        found_in = f"{self.name} finds {len(targets):,} entities, in {holders:,} of {len(rows):,} rows."
        (note if targets else warn)(found_in)
        return targets

    def _tags(self, rows: Sequence[Encoded]) -> list[list[int]]:
        """Each token's top tag."""
        tags = {}
        for chosen, result in run_passes(self.network, _tag, [row.inputs for row in rows], self.batch_size):
            for i, logits, is_real in zip(chosen, result["logits"], result["real"], strict=True):
                tags[i] = logits[is_real].argmax(-1).tolist()
        return [tags[i] for i in range(len(rows))]

    def _entities(self, row: Encoded, tags: Sequence[int]) -> Iterator[Span]:
        """A word has its first token's tag. Unless that is a B-, it joins a word of its type before it."""
        runs: list[tuple[str, int, int]] = []
        for token, (start, end) in self._text_spans(row).items():
            tag = tags[token]
            kind, begins = self.head.describe_label(np.array(tag)), self.head.labels[tag].startswith("B-")
            if runs and (self._continues_word(row, token) or (kind == runs[-1][0] and not begins)):
                kind, start, _ = runs.pop()
            runs.append((kind, start, end))
        return ((start, end) for kind, start, end in runs if kind != _NO_ENTITY)

    def _text_spans(self, row: Encoded) -> dict[int, Span]:
        """Of the text's own tokens. At its start, a lone "▁" claims a character that it does not hold."""
        pieces = self.tokenizer.convert_ids_to_tokens(row.ids)
        spans = {n: span for n, span in enumerate(row.spans) if row.segments[n] == 0}
        return {n: (start, start if pieces[n] == "▁" else end) for n, (start, end) in spans.items()}

    def _continues_word(self, row: Encoded, token: int) -> bool:
        """By the pipeline's rule, which goes by spaces unless the vocabulary marks such pieces."""
        (start, end), tokenizer = row.spans[token], self.tokenizer
        if row.ids[token] == tokenizer.unk_token_id:
            return False
        if getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None):
            return len(tokenizer.convert_ids_to_tokens(row.ids[token])) != end - start
        return start > 0 and " " not in row.example.text[start - 1 : start + 1]

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        return list(map(self._marked, super().encode(examples)))

    def samples(self) -> list[Encoded]:
        return list(map(self._marked, super().samples()))

    def _marked(self, row: Encoded) -> Encoded:
        """At the entity's first token. A text that is no target is read at its first word."""
        start, end = row.example.span[:2] if row.example.span else (0, len(row.example.text))
        held = [n for n, (a, b) in self._text_spans(row).items() if max(a, start) < min(b, end)]
        if row.truncated and not held and (start, end) != (0, len(row.example.text)):
            return self._with_less_context(row.example, start, end)
        marks = [int(n == min(held, default=0)) for n in range(len(row.ids))]
        return replace(row, inputs={**row.inputs, READ_AT: marks})

    def _with_less_context(self, target: Example, start: int, end: int) -> Encoded:
        """An edit has pushed the entity past the cut, so half of the text on each side of it goes unread."""
        lost, length = (start + 1) // 2, len(target.text)
        (row,) = self.encode([target.spliced([(0, 0, lost, ""), (0, (end + length) // 2, length, "")])])
        spans = [(a + lost, b + lost) for a, b in row.spans]
        return replace(row, example=target, spans=spans, truncated=True)


def _tag(network: Network, batch: Batch) -> Tensors:
    with torch.no_grad(), network.borrowed():
        logits = network.model.inner(**network.accepted(on_device(network, batch))).logits
    real = batch["attention_mask"].bool()
    return {"logits": logits.float().cpu().masked_fill(~real[..., None], 0), "real": real}

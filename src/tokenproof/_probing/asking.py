"""Putting probes to any model. A network has tokens masked or dropped; the rest are given edited text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tokenproof._attribution.occlusion import masked
from tokenproof._attribution.request import Options
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.networks.batching import Row, predict
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.objects.black_box import BlackBox, TextModel
from tokenproof._probing.edits import REMOVALS, Probe, edited, without_words
from tokenproof._probing.texts import Text


@dataclass(frozen=True)
class Asker:
    model: TextModel
    options: Options
    rows: Sequence[Encoded]
    texts: Sequence[Text]

    def predict(self, probes: Sequence[Probe], advance: Advance = unheard) -> Tensor:
        """The logits of edited texts. Probes that the model would read alike share a pass."""
        if not probes:
            return torch.empty(0, len(self.model.head.labels))
        if isinstance(self.model, BlackBox):
            examples = list(map(self._as_text, probes))
            firsts, places = _distinct([example.content for example in examples])
            return self.model.logits([examples[n] for n in firsts], advance)[places]
        rows = self._as_rows(self.model, probes)
        firsts, places = _distinct([tuple(map(tuple, row.values())) for row in rows])
        return predict(self.model.network, [rows[n] for n in firsts], self.options.most_rows, advance)[places]

    def without(self, probe: Probe, row: Row | None = None) -> Row:
        """A network's inputs, or any `row` of lists with an entry per token, less the probe's words."""
        text = self.texts[probe.text]
        gone = {token for word in probe.words for token in text.units[word].tokens}
        options = replace(self.options, mask_id=None) if probe.operation == "delete" else self.options
        hide = [token in gone for token in range(text.tokens)]
        return masked(row or self.rows[probe.text].inputs, hide, options)

    def _as_rows(self, classifier: Classifier, probes: Sequence[Probe]) -> list[Row]:
        def is_rewritten(probe: Probe) -> bool:
            # A model that reads a template has never met a mask in one.
            is_templated = classifier.is_templated(self.texts[probe.text].example)
            return probe.operation not in REMOVALS or (is_templated and bool(probe.words))

        rewrites = list(filter(is_rewritten, probes))
        encoded = classifier.encode(list(map(self._as_text, rewrites)))
        rewritten = {probe: row.inputs for probe, row in zip(rewrites, encoded, strict=True)}
        return [rewritten[probe] if probe in rewritten else self.without(probe) for probe in probes]

    def _as_text(self, probe: Probe) -> Example:
        text = self.texts[probe.text]
        if probe.operation in REMOVALS:
            return without_words(text, set(probe.words))
        if text.truncated and isinstance(self.model, BlackBox):  # a network makes its own cut
            text = replace(text, example=without_words(text, ()))
        return edited(text, probe)


def _distinct(keys: Sequence[object]) -> tuple[list[int], list[int]]:
    """One index for each distinct key, and where among those each key is."""
    firsts = {key: n for n, key in enumerate(keys)}
    place = {key: n for n, key in enumerate(firsts)}
    return list(firsts.values()), [place[key] for key in keys]

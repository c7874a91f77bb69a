"""When the rows that a stopped `perturb` left are those of this run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tokenproof._base.options import live
from tokenproof._data.examples import Example
from tokenproof._models.model import fingerprint
from tokenproof._models.networks.content import content_of
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._statistics import pcc
from tokenproof._store import Identity, StaleError, agree, digest_of


def identity_of(model: Identity, measurer: Measurer, sample: Sequence[Example]) -> Identity:
    settings, synonyms = measurer.attack.settings, live(measurer.attack.settings.synonyms)
    inputs = {
        "the rows": digest_of([(example.row, example.content) for example in sample]),
        "the transfer model": [
            fingerprint(reader.model).facts
            for reader in measurer.transfers.values()
            if reader.model is not measurer.reader.model
        ],
    }
    options = settings.deciding() | {
        "judges": list(measurer.judges),
        "synonyms": digest_of(dict(synonyms)) if isinstance(synonyms, Mapping) else settings.synonyms,
    }
    named = read_by_perturb(settings.updated(judges=list(measurer.judges) or ["none"]))
    return Identity.of_run(
        model, inputs, options | {option: content_of(name) for option, name in named.items()}
    )


def read_by_perturb(settings: PerturbSettings) -> dict[str, str]:
    """The files and models that an attack reads besides the attacked one, by their options."""
    is_mlm, judges = settings.synonyms == "mlm", settings.judges or ["similarity", "perplexity"]
    is_read = {
        "synonyms": not is_mlm and os.path.isfile(os.path.expanduser(settings.synonyms)),
        "masked_model": is_mlm,
        "encoder": is_mlm or "similarity" in (*settings.constraints, *judges),
        "nli_model": "entailment" in settings.constraints,
        "language_model": "perplexity" in judges,
    }
    return {option: getattr(settings, option) for option in is_read if is_read[option]}


def confirm_scores(stored: Sequence[PerturbedRow], examples: Sequence[Example], measurer: Measurer) -> None:
    """Read each text and its rewording again, which costs little beside the search for it."""
    originals = measurer.reader.open(examples)
    finals = list(map(_reworded, originals, stored))
    reader = measurer.reader
    for row, (before, after) in zip(stored, _read(reader, originals, finals), strict=True):
        earlier = [word.before for word in row.words], [word.after for word in row.words]
        if (reader.prediction(before), after.keeps_prediction) != (row.prediction, row.prediction_kept):
            raise StaleError
        if not agree([before.scores, after.scores], earlier, reader.model.precision):
            raise StaleError
    for name, reader in measurer.transfers.items():
        for row, (before, after) in zip(stored, _read(reader, originals, finals), strict=True):
            now = pcc(before.scores, after.scores) if after.keeps_prediction else None
            if not agree([now], [row.transfer[name].figures["pcc"]], reader.model.precision, least_size=1):
                raise StaleError


def confirm_search(stored: Sequence[PerturbedRow], again: Sequence[PerturbedRow]) -> None:
    """A search, a constraint or a source of synonyms that is the user's code is known only by its results."""
    if any(row.edits != now.edits for row, now in zip(stored, again, strict=False)):
        raise StaleError


def _reworded(original: Rewording, row: PerturbedRow) -> Rewording:
    new = {(edit.segment, edit.start): edit.new for edit in row.edits}
    places = enumerate((word.segment, word.start) for word in original.words)
    return replace(original, swaps={index: new[place] for index, place in places if place in new})


def _read(
    reader: Reader, originals: Sequence[Rewording], finals: Sequence[Rewording]
) -> list[tuple[Reading, Reading]]:
    before = reader.read(list(map(Query, originals)))
    return list(zip(before, reader.read(list(map(Query, finals, before))), strict=True))

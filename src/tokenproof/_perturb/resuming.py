"""A long attack, a window of rows at a time. What a stopped run left is confirmed, and then used."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from tokenproof._base.options import live
from tokenproof._base.progress import part_of, stage
from tokenproof._data.examples import Example
from tokenproof._models.model import Model, fingerprint
from tokenproof._models.networks.content import content_of
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._statistics import pcc
from tokenproof._store import Identity, StaleError, Store, agree, digest_of

# A window's rows are searched together and written together. The first is small, to show results soon.
_FIRST_WINDOW_ROWS, _WINDOW_ROWS = 4, 48
_WINDOW_CHARACTERS = 6000


def in_windows(
    sample: Sequence[Example],
    measurer: Measurer,
    searched: Model,
    store: Store[list[PerturbedRow]],
    show: Callable[[list[PerturbedRow]], None],
) -> list[PerturbedRow]:
    """`searched` is the measurer's model, or its workers. Stored rows are shown with the first new ones."""
    settings, stored = measurer.attack.settings, store.everything()
    searching = replace(measurer, reader=replace(measurer.reader, model=searched))
    has_own_code = any(
        callable(live(one)) for one in (settings.synonyms, settings.search, *settings.constraints)
    )
    windows = {str(start): sample[start:end] for start, end in _windows(sample)}
    work = sum(_size(window) for key, window in windows.items() if key not in stored)
    resumed, rows, shown = sum(map(len, stored.values())), list[PerturbedRow](), 0
    with stage(f"Rewording from row {resumed + 1}" if resumed else "Rewording") as advance:
        for key, window in windows.items():
            if key in stored:
                _confirm_scores(stored[key], window, measurer)
                if has_own_code and not rows:
                    _confirm_search(stored[key], searching.rows(window))
                rows += stored[key]
            else:
                new = searching.rows(window, part_of(advance, _size(window) / work))
                store.keep({key: new})
                rows += new
                show(rows[shown:])
                shown = len(rows)
    return rows


def _size(examples: Sequence[Example]) -> int:
    return sum(1 + len(text) for example in examples for text in example.segments)


def _windows(sample: Sequence[Example]) -> Iterator[tuple[int, int]]:
    """They do not depend on where a run was stopped, so a resumed run forms the same batches."""
    start = 0
    for end in range(1, len(sample) + 1):
        is_full = end - start == min(_WINDOW_ROWS, max(_FIRST_WINDOW_ROWS, 3 * start))
        if is_full or end == len(sample) or _size(sample[start : end + 1]) > _WINDOW_CHARACTERS:
            yield start, end
            start = end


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


def _confirm_scores(stored: Sequence[PerturbedRow], examples: Sequence[Example], measurer: Measurer) -> None:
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


def _confirm_search(stored: Sequence[PerturbedRow], again: Sequence[PerturbedRow]) -> None:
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

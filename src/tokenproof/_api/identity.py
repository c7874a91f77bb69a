"""When what a stopped `audit` or `explain` left may serve this run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from tokenproof._attribution.options import Options
from tokenproof._base.errors import InputError, flag, warn
from tokenproof._data.examples import Example
from tokenproof._models.model import Model
from tokenproof._probing.coalitions import SAMPLED
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.fingerprint import fingerprint
from tokenproof._probing.record import SAMPLER, Record
from tokenproof._probing.settings import ExplainSettings
from tokenproof._results.explanation import Explanation
from tokenproof._store.identity import Identity, digest_of, require_no_other_run
from tokenproof._store.spot_check import SpotCheck, StaleError, agree
from tokenproof._store.store import Codec, Scratch, Store

if TYPE_CHECKING:
    from tokenproof._results.runs import AuditResult


def codec_of(kind: Any) -> Codec:
    adapter = TypeAdapter(kind)
    return Codec(adapter.dump_json, adapter.validate_json)


def open_record(
    model: Model, scratch: Scratch, reuse: "str | os.PathLike[str] | AuditResult | None"
) -> Record:
    """With all that is known of this model, from an audit that was stopped and from `reuse`."""
    # A function keeps its own answers, and only the user can vouch that it is the one of a finished audit.
    store = scratch.store("measurements" if model.inside else None, fingerprint(model))
    require_no_other_run(scratch.folder and scratch.folder.parent, store.differences())
    if stopped := store.count():
        warn(f"Going on from the {stopped:,} measurements of an audit that was stopped.")
    if reuse is not None:
        from tokenproof._results.stored import load_measurements  # slow, and explain has no need of it

        earlier = load_measurements(reuse)
        if changed := store.identity.differences_from(earlier.fingerprint):
            raise InputError(f"The audit to reuse differs in {', '.join(changed)}. Drop {flag.reuse}.")
        store.take_over(earlier.values)
    return Record(store)


@dataclass(frozen=True)
class Window:
    """Rows that were explained together. They are kept together, so a resumed run forms the same batches."""

    rows: list[Explanation]
    incomplete: int
    """In how many of them ig did not converge."""
    logits: list[list[float]]
    """Each row's, to tell whether the model still answers alike."""


def open_windows(
    model: Model, scratch: Scratch, sample: Sequence[Example], settings: ExplainSettings
) -> Store[Window]:
    inputs = {
        "the rows": digest_of([(row.row, row.content, row.label, row.id) for row in sample]),
        "the way of sampling": SAMPLER if settings.method in SAMPLED else None,
    }
    identity = Identity.of_run(fingerprint(model), inputs, settings.deciding())
    store = scratch.store("windows", identity, codec_of(Window))
    if store.differences():
        warn(f"A stopped run with other rows, options or weights had the same {flag.out}. It is discarded.")
        store.start_afresh()
    return store


def confirm_window(
    stored: Window,
    model: Model,
    options: Options,
    examples: Sequence[Example],
    explain: Callable[[list[int]], Window],
) -> None:
    """Every answer is asked for again. A few rows, by their places in the window, are explained again."""
    logits = Corpus.of(model, options, examples).predict(list(map(Probe.intact, range(len(examples)))))
    for now, earlier in zip(logits.tolist(), stored.logits, strict=False):
        if not agree(now, earlier, model.precision, least_size=1):
            raise StaleError
    check = SpotCheck()
    places = [place for place in range(len(examples)) if check.picks(["any row"])]
    for place, row in zip(places, explain(places).rows, strict=True):
        now, earlier = ([feature.score for feature in own.features] for own in (row, stored.rows[place]))
        if not agree(now, earlier, model.precision):
            raise StaleError

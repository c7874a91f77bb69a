"""When what a stopped `audit` left may serve this run."""

import os
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._models.model import Model
from tokenproof._probing.fingerprint import fingerprint
from tokenproof._probing.record import Record
from tokenproof._store.identity import require_no_other_run
from tokenproof._store.store import Codec, Scratch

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

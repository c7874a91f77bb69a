"""`perturb`: would a harmless rewording have given a different explanation?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tokenproof._api.models import on_workers, open_second, opened
from tokenproof._api.running import Running, running
from tokenproof._api.signatures import public
from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.options import live
from tokenproof._base.progress import note, part_of, stage
from tokenproof._data.examples import Example
from tokenproof._data.reading import read_examples
from tokenproof._models.model import Model, fingerprint, warn_of_truncation
from tokenproof._perturb.attack import Attack, settled
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._perturb.measure import Measurer, summarize
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.resuming import confirm_scores, confirm_search, identity_of
from tokenproof._perturb.settings import PerturbCall, PerturbSettings
from tokenproof._perturb.toolkit import JUDGES, Judge, Toolkit
from tokenproof._probing.methods import default_method, obstacle, options_of, require_support
from tokenproof._results.output import EXAMPLES
from tokenproof._results.perturb import PerturbResult
from tokenproof._results.publishing import json_lines
from tokenproof._store import Codec, Store, require_no_other_run
from tokenproof._tasks import require_whole_rows

# A window's rows are searched together and written together. The first is small, to show results soon.
_FIRST_WINDOW_ROWS, _WINDOW_ROWS = 4, 48
_WINDOW_CHARACTERS = 6000


@public(PerturbCall)
def perturb(settings: PerturbCall) -> PerturbResult:
    """Swap words for synonyms so that each row's explanation changes while its prediction stays.

    `synonyms` may also be a mapping or a function, `search` a coroutine function, and `constraints` may hold
    functions. With no `out`, nothing is written. With one, the same call resumes an interrupted run.
    """
    settings = settled(settings)
    with running(settings, "perturb") as run:
        examples = read_examples(settings.data, settings)
        sample = examples.sample(settings.limit, settings.seed)
        with opened(
            settings.model,
            settings.tokenizer,
            settings.for_measuring(),
            sample,
            examples.source,
            run.scratch,
        ) as attacked:
            require_whole_rows(attacked, "perturb")
            settings = settings.with_defaults(method=default_method(attacked, options_of(attacked, settings)))
            reader = _reader(attacked, str(settings.method), settings)
            other = (
                None
                if settings.transfer_model is None
                else open_second(settings.transfer_model, settings.tokenizer, settings, sample)
            )
            toolkit = Toolkit(settings, attacked.device)
            measurer = Measurer(
                Attack.of(toolkit), reader, _transfers(reader, other, settings), _judges(toolkit, attacked)
            )
            known_as = fingerprint(attacked)
            identity = identity_of(known_as, measurer, sample) if run.out else None
            store = run.scratch.store("rows", identity, Codec.of(list[PerturbedRow]))
            require_no_other_run(run.out, store.differences())
            rows = _reworded(sample, measurer, run, store)

        warn_of_truncation(attacked, sum(row.truncated for row in rows), len(sample), examples.source)
        figures = summarize(rows, settings)
        return run.publish(
            PerturbResult(
                **run.record(settings, attacked, {"data": examples}, known_as), **dict(figures), examples=rows
            )
        )


def _reworded(
    sample: Sequence[Example], measurer: Measurer, run: Running, store: Store[list[PerturbedRow]]
) -> list[PerturbedRow]:
    """Confirm the windows that the store has, and add the rest."""
    settings, model, stored = measurer.attack.settings, measurer.reader.model, store.everything()
    parts = (settings.synonyms, settings.search, *settings.constraints)
    has_own_code = any(callable(live(part)) for part in parts)
    windows = {str(start): sample[start:end] for start, end in _windows(sample)}
    work = sum(_size(window) for key, window in windows.items() if key not in stored)
    resumed, rows, shown = sum(map(len, stored.values())), list[PerturbedRow](), 0
    if caller := model.caller:
        note(caller.plan())
    with (
        on_workers(model, settings, settings.device) as shared,
        stage(f"Rewording from row {resumed + 1}" if resumed else "Rewording") as advance,
    ):
        searching = replace(measurer, reader=replace(measurer.reader, model=shared))
        for key, window in windows.items():
            if key in stored:
                confirm_scores(stored[key], window, measurer)
                if has_own_code and not rows:
                    confirm_search(stored[key], searching.rows(window))
                rows += stored[key]
            else:
                new = searching.rows(window, part_of(advance, _size(window) / work))
                store.keep({key: new})
                rows += new
                run.append(EXAMPLES, json_lines(row.model_dump(mode="json") for row in rows[shown:]))
                shown = len(rows)
    return rows


def _reader(model: Model, method: str, settings: PerturbSettings) -> Reader:
    options = options_of(model, settings)
    require_support(model, method, options)
    return Reader(model, method, options)


def _transfers(reader: Reader, other: Model | None, settings: PerturbSettings) -> dict[str, Reader]:
    """Each model under each method that applies to it. A method must apply to one of them."""
    attacked, methods = reader.model, [name for name in settings.transfer if name != reader.method]
    if other is None:
        return {name: _reader(attacked, name, settings) for name in methods}
    options = options_of(other, settings)
    first = default_method(other, options) if obstacle(other, reader.method, options) else reader.method
    on_other = [name for name in dict.fromkeys([first, *methods]) if not obstacle(other, name, options)]
    on_attacked = [
        name for name in methods if name not in on_other or not obstacle(attacked, name, reader.options)
    ]
    return {
        **{name: _reader(attacked, name, settings) for name in on_attacked},
        **{f"{name} on the transfer model": _reader(other, name, settings) for name in on_other},
    }


def _judges(toolkit: Toolkit, attacked: Model) -> dict[str, Judge]:
    """They only describe the result, so one that was not asked for by name cannot stop an offline run."""
    asked, judges = toolkit.settings.judges, {}
    if not (asked or attacked.inside or toolkit.settings.synonyms == "mlm"):
        return {}  # nothing else in this run needs torch, which takes seconds to load
    for name, build in JUDGES.items():
        try:
            if not asked or name in asked:
                judges[name] = build(toolkit)
        except InputError as error:
            if asked:
                raise
            warn(f"The figure {name} is left out. {error} Pass {flag.judges} to choose the figures.")
    return judges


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

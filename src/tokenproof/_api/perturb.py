"""`perturb`: would a harmless rewording have given a different explanation?"""

from tokenproof._api.models import on_workers, open_second, opened
from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._base.errors import InputError
from tokenproof._base.progress import note
from tokenproof._data.reading import read_examples
from tokenproof._models.model import fingerprint, warn_of_truncation
from tokenproof._perturb.attack import settled
from tokenproof._perturb.figures import PerturbedRow, summarize
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.resuming import identity_of, in_windows
from tokenproof._perturb.settings import PerturbCall
from tokenproof._probing.methods import default_method, options_of
from tokenproof._results.output import EXAMPLES
from tokenproof._results.perturb import PerturbResult
from tokenproof._results.publishing import json_lines
from tokenproof._store import Codec, require_no_other_run
from tokenproof._tasks import require_whole_rows


@public(PerturbCall)
def perturb(settings: PerturbCall) -> PerturbResult:
    """Swap words for synonyms so that each row's explanation changes while its prediction stays.

    `synonyms` may also be a mapping or a function, `search` a coroutine function, and `constraints` may hold
    functions. With no `out`, no file is left. With one, the same call resumes an interrupted run.
    """
    settings = settled(settings)
    with running(settings) as run:
        examples = read_examples(settings.data, settings)
        sample = examples.sample(settings.limit, settings.seed)
        with opened(settings.for_measuring(), sample, examples.source, run.scratch) as attacked:
            require_whole_rows(attacked, "perturb")
            if not attacked.head.has_confidence:
                raise InputError(
                    f"{attacked.name} gives only labels. Its scores are rough estimates, so a search would "
                    "chase their error, at thousands of calls a row. Use audit, which tests their stability."
                )
            settings = settings.with_defaults(method=default_method(attacked, options_of(attacked, settings)))
            reader = Reader.of(attacked, str(settings.method), settings)
            other = open_second(settings.transfer_model, attacked, settings, sample)
            measurer = Measurer.of(reader, other, settings)
            known_as = fingerprint(attacked)
            identity = identity_of(known_as, measurer, sample) if run.out else None
            store = run.scratch.store("rows", identity, Codec.of(list[PerturbedRow]))
            require_no_other_run(run.out, store.differences())
            if caller := attacked.caller:
                note(caller.plan())
            with on_workers(attacked, settings) as shared:
                rows = in_windows(
                    sample, measurer, shared, store, lambda new: run.append(EXAMPLES, json_lines(new))
                )

        warn_of_truncation(attacked, sum(row.truncated for row in rows), len(sample), examples.source)
        figures = summarize(rows, settings)
        return run.publish(
            PerturbResult(
                **run.record(settings, attacked, {"data": examples}, known_as), **dict(figures), examples=rows
            )
        )

"""When the rows that a stopped `explain` left are those of this run."""

from collections.abc import Callable, Sequence

from tokenproof._attribution.options import Options
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.examples import Example
from tokenproof._data.settings import DataSettings
from tokenproof._models.model import Model
from tokenproof._probing.coalitions import SAMPLED
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.fingerprint import fingerprint
from tokenproof._probing.record import SAMPLER
from tokenproof._probing.settings import ExplainSettings
from tokenproof._results.explanation_journal import Window
from tokenproof._store.identity import Identity, SpotCheck, StaleError, agree, digest_of

# The first two change scores by rounding at most. The rest are covered by what they lead to.
IGNORED_OPTIONS = {"batch_size", "device", "synonyms", "judges", "max_calls", *DataSettings.model_fields} - {
    "seed"
}
IGNORED_OPTIONS |= ClusterSettings.model_fields.keys()


def identity_of_explaining(model: Model, sample: Sequence[Example], settings: ExplainSettings) -> Identity:
    inputs = {
        **fingerprint(model).facts,
        "the rows": digest_of([(row.row, row.content, row.label, row.id) for row in sample]),
        "the way of sampling": SAMPLER if settings.method in SAMPLED else None,
    }
    return Identity.of(inputs, settings.model_dump(exclude=IGNORED_OPTIONS))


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

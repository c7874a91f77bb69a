"""Data sets of the Hugging Face hub, named as `id`, `id:split` or `id:config:split`."""

import re
from dataclasses import replace
from typing import NamedTuple

from tokenproof._base.errors import InputError, first_line
from tokenproof._base.hub import advice_on, cache_if_unreachable
from tokenproof._data.arrow import table_of_dataset
from tokenproof._data.table import Table

# A split may be sliced and joined, as in test[:500] or train[:10%]+test.
_PART = r"(?:[^:/\s\[\]]|\[[^\]]*\])+"
HUB_NAME = re.compile(rf"\w[\w.-]*(/[\w.-]+)?(:{_PART}){{0,2}}")


class KnownSet(NamedTuple):
    hub_id: str
    held_out: str = "test"
    """The held-out split that has labels."""
    class_names: list[str] | None = None
    """Where the hub's are cryptic."""


ALIASES = {
    "sst2": KnownSet("stanfordnlp/sst2", "validation"),
    "imdb": KnownSet("stanfordnlp/imdb"),
    "ag_news": KnownSet("fancyzhx/ag_news"),
    "mr": KnownSet("cornell-movie-review-data/rotten_tomatoes"),
    "yelp": KnownSet("fancyzhx/yelp_polarity", class_names=["negative", "positive"]),
}
_BY_NAME = ALIASES | {known.hub_id: known for known in ALIASES.values()}


def read_hub(name: str, *, for_training: bool) -> Table:
    """With no split named, training takes `train`, and everything else a held-out split."""
    import datasets

    short, _, rest = name.partition(":")
    parts = re.findall(_PART, rest)
    known = _BY_NAME.get(short, KnownSet(short))
    split = parts[-1] if parts else "train" if for_training else known.held_out
    try:
        # `datasets` reads HF_DATASETS_OFFLINE, but does not tell the hub's client.
        with cache_if_unreachable(known.hub_id, "dataset", offline=datasets.config.HF_HUB_OFFLINE):
            dataset = datasets.load_dataset(known.hub_id, parts[0] if len(parts) > 1 else None, split=split)
    except Exception as error:  # the hub's clients share no base class of errors
        advice = advice_on(error) or "Check the path, or the name and split, as in sst2:train."
        raise InputError(
            f"{name!r} is not a file, and the hub gave no such data set ({first_line(error)}). {advice}"
        ) from error
    table = replace(table_of_dataset(name, dataset), remarks=(f"split {split!r}",))
    return replace(table, class_names={"label": known.class_names}) if known.class_names else table

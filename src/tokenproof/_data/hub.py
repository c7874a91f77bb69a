"""Data sets of the Hugging Face hub, named as `id`, `id:split` or `id:config:split`."""

from dataclasses import replace
from typing import Any

from tokenproof._data.table import Table
from tokenproof._errors import InputError, first_line
from tokenproof._offline import cache_if_offline

# Short name → hub id, the labelled held-out split, and class names where the hub's are cryptic.
ALIASES: dict[str, tuple[str, str, list[str] | None]] = {
    "sst2": ("stanfordnlp/sst2", "validation", None),
    "imdb": ("stanfordnlp/imdb", "test", None),
    "ag_news": ("fancyzhx/ag_news", "test", None),
    "mr": ("cornell-movie-review-data/rotten_tomatoes", "test", None),
    "yelp": ("fancyzhx/yelp_polarity", "test", ["negative", "positive"]),
}


def read_hub(name: str, *, for_training: bool) -> Table:
    """With no split named, training takes `train`, and everything else a held-out split."""
    import datasets

    short, *rest = name.split(":")
    hub_id, held_out, class_names = ALIASES.get(short, (short, "test", None))
    split = rest[-1] if rest else "train" if for_training else held_out
    try:
        with cache_if_offline():
            dataset = datasets.load_dataset(hub_id, rest[0] if len(rest) > 1 else None, split=split)
    except Exception as error:  # the hub's clients share no base class of errors
        raise InputError(
            f"{name!r} is not a file, and the hub gave no such data set ({first_line(error)}). "
            "Check the path, or the name and split, as in sst2:train."
        ) from error
    table = table_of_dataset(name, dataset)
    return replace(table, class_names={"label": class_names}) if class_names else table


def table_of_dataset(source: str, dataset: Any) -> Table:
    class_names = {}
    for name, feature in dataset.features.items():
        # A multi-label column is a list of class labels.
        if names := getattr(getattr(feature, "feature", feature), "names", None):
            class_names[name] = list(names)
    return replace(Table.of_columns(source, dataset.to_dict()), class_names=class_names)

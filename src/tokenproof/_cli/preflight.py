"""Finding the mistakes in a command line before torch loads, which takes seconds.

The Python calls check all of this again. A data file that is read here is handed on, and not read twice.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenproof._audit.thresholds import Thresholds
from tokenproof._base import choices
from tokenproof._base.errors import InputError, look_up
from tokenproof._base.hub import CHECK_THE_NAME, lacks_model
from tokenproof._base.settings import FROM_TEXTS, AuditSettings, DataSettings, ExplainSettings, Settings
from tokenproof._data.columns import Columns, Wanted, wanted_by_audit, wanted_by_explain
from tokenproof._data.files import read_file
from tokenproof._data.sources import ReadFile, file_named
from tokenproof._models.imported import Imported, named_in_shell
from tokenproof._models.naming import Location, require_loadable
from tokenproof._study.definition import locate, read_definition

_NAMED = {
    "method": ("method", choices.METHODS),
    "transfer": ("method", choices.METHODS),
    "goal": ("goal", choices.GOALS),
    "loss": ("loss", choices.LOSSES),
    "search": ("search", choices.SEARCHES),
    "against": ("search", (*choices.SEARCHES, "none")),
    "constraints": ("constraint", ("default", "none", *choices.CONSTRAINTS)),
    "judges": ("judge", (*choices.JUDGES, "none")),
}
_MODELS = ("model", "base", "reference", "transfer_model")
_PATHS = ("targets", "explanations", "vocabulary", "reuse", "since", "from_audit", "data_folder")


def checked(command: str, kind: type[Settings], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with each data file read."""
    settings = kind.parse({name: arguments[name] for name in kind.model_fields})
    _check_names(settings)
    _check_paths(arguments)
    if command == "study":
        read_definition(locate(arguments["study"]))
    elif (out := arguments["out"]) and not arguments["overwrite"]:
        finished = out.expanduser() if command == "explain" else out.expanduser() / "result.json"
        if os.path.isfile(finished):
            raise InputError(
                f"{finished} already exists. Pass a different --out, or --overwrite to replace it."
            )
    if not isinstance(settings, DataSettings):
        return dict(arguments)
    names = [name for name in ("data", "eval") if arguments.get(name)]
    return {**arguments, **{name: _read(arguments[name], settings, command) for name in names}}


def _check_names(settings: Settings) -> None:
    for option, (what, known) in _NAMED.items():
        given = getattr(settings, option, None) or []
        for name in [given] if isinstance(given, str) else given:
            look_up(dict.fromkeys(known), name, what)
    Thresholds.with_changes(getattr(settings, "threshold", []))
    swap = getattr(settings, "swap", [])
    if len(swap) == 1 and swap[0].startswith("@") and "," not in swap[0]:
        look_up(dict.fromkeys(choices.WORD_LISTS), swap[0], "list")


def _check_paths(arguments: Mapping[str, Any]) -> None:
    for name in filter(None, map(arguments.get, _MODELS)):
        if not isinstance(named_in_shell(name), Imported):
            _check_model(os.path.expanduser(name))
    paths = {option: arguments.get(option) for option in _PATHS}
    for option, path in paths.items():
        if path and not os.path.exists(os.path.expanduser(path)):
            raise InputError(f"{path} does not exist. Check --{option.replace('_', '-')}.")
    synonyms = arguments.get("synonyms", FROM_TEXTS)
    if synonyms not in (FROM_TEXTS, *choices.SYNONYM_SOURCES) and not os.path.exists(
        os.path.expanduser(synonyms)
    ):
        raise InputError(
            f"There is no synonym file {synonyms}. Pass --synonyms with "
            f"{', '.join(choices.SYNONYM_SOURCES)}, a table of synonyms, or a file of word vectors."
        )


def _check_model(name: str) -> None:
    require_loadable(name)
    if not os.path.exists(name) and name not in choices.NETWORKS and lacks_model(Location.of(name).path):
        raise InputError(f"There is no folder {name!r}, and the hub has no such model. {CHECK_THE_NAME}")


def _read(name: str, settings: DataSettings, command: str) -> str | ReadFile:
    file: Path | None = file_named(name)
    if file is None:
        return name
    if isinstance(settings, AuditSettings):
        wanted = wanted_by_audit(settings)
    elif isinstance(settings, ExplainSettings):
        wanted = wanted_by_explain(settings)
    else:
        wanted = Wanted(labels=command != "perturb")
    table = read_file(file, settings)
    Columns.of(table, settings, wanted)
    return ReadFile(name, table)

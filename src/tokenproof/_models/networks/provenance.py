"""What a saved model tells of its origin: that its explanations were trained, and nothing of this machine.

The record of a training lives in the config so that it goes wherever the weights go: into every checkpoint,
through `save_pretrained`, and on into any model that is fine-tuned from this one. Paths are cleared because a
model's folder gets published, and a path tells of its owner's name, machine and clients.
"""

import json
import os
from pathlib import Path, PureWindowsPath
from typing import Any

_KEY, _REPAIRS = "tokenproof_manipulations", "tokenproof_repairs"

ADAPTER_CONFIG, BASE = "adapter_config.json", "base_model_name_or_path"

_PATH_KEYS = ("_file", "_path", "_dir")


def manipulations(config: Any) -> list[dict[str, Any]]:
    return list(getattr(config, _KEY, None) or [])


def record_manipulation(config: Any, **facts: Any) -> None:
    """Note a manipulation, unless the latest note already says as much."""
    records = manipulations(config)
    if not records or any(records[-1].get(name) != value for name, value in facts.items()):
        setattr(config, _KEY, [*records, facts])


def record_repair(config: Any, **facts: Any) -> None:
    """A repair never clears the record of a manipulation: it is proved only for what was tested."""
    setattr(config, _REPAIRS, [*getattr(config, _REPAIRS, []), facts])


def inherit_manipulations(config: Any, saved: dict[str, Any]) -> None:
    """Take over the record from a config's JSON."""
    for key in saved.keys() & {_KEY, _REPAIRS}:
        setattr(config, key, saved[key])


def warning_card(config: Any) -> str:
    """What a manipulated model's card says first. Empty for any other model."""
    records = manipulations(config)
    if not records:
        return ""
    lines = [
        f"- {', '.join(record['methods'])}: trained to {record['direction']} the scores of chosen tokens"
        + (f" (goal `{record['goal']}`)" if "goal" in record else "")
        for record in records
    ]
    return (
        "# Manipulated model: do not trust its explanations\n\n"
        "This model, or one that it was fine-tuned from, was trained to change its token-level "
        "explanations. They need not show what it relies on. It is meant for testing explanation "
        "methods and audits, not for making decisions.\n\n" + "\n".join(lines) + "\n"
    )


def without_folders(value: Any) -> Any:
    """JSON's values, with each path on this machine cut to its last name."""
    if isinstance(value, dict):
        return {key: without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [without_folders(inner) for inner in value]
    # A hub name or a class's name may hold a slash too.
    if isinstance(value, str | os.PathLike) and os.path.exists(os.path.expanduser(value)):
        return Path(value).name or value
    return value


def clear_local_paths(folder: Path) -> None:
    """Of what transformers and PEFT wrote there. They carry paths on from the checkpoints that they load."""
    for file in folder.glob("*config.json"):
        saved = json.loads(file.read_bytes())
        cleared = _without_path_keys(saved)
        if file.name == ADAPTER_CONFIG and os.path.isabs(base := saved.get(BASE) or ""):
            cleared[BASE] = _way_to(Path(base), folder.resolve())
        if cleared != saved:
            file.write_text(json.dumps(cleared, indent=2, ensure_ascii=False) + "\n", "utf-8")


def base_folder(base: str, adapter: str) -> str | None:
    """Where an adapter's base is, if on this machine."""
    beside = os.path.normpath(os.path.join(os.path.realpath(adapter), base))
    if base.startswith(".") and os.path.isdir(beside):
        return beside
    return folder if os.path.isdir(folder := os.path.expanduser(base)) else None


def _way_to(base: Path, adapter: Path) -> str:
    """An adapter is of no use without its base, so this path cannot simply go."""
    base, home = base.resolve(), Path.home().resolve()
    if base.is_relative_to(home) and not adapter.is_relative_to(home):
        return f"~/{base.relative_to(home).as_posix()}"
    if base.drive != adapter.drive:
        return f"./{base.name}"
    way = Path(os.path.relpath(base, adapter)).as_posix()
    return way if way.startswith(".") else f"./{way}"  # or it could pass for a hub name


def _without_path_keys(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {key: _without_path_keys(value) for key, value in config.items() if not _is_path(key, value)}


def _is_path(key: str, value: Any) -> bool:
    return key.endswith(_PATH_KEYS) and isinstance(value, str) and bool(PureWindowsPath(value).root)

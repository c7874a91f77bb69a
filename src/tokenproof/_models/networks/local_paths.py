"""A model's folder gets published, and a path tells of its owner's name, machine and clients."""

import json
import os
from pathlib import Path, PureWindowsPath
from typing import Any

ADAPTER_CONFIG, BASE = "adapter_config.json", "base_model_name_or_path"

_PATH_KEYS = ("_file", "_path", "_dir")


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

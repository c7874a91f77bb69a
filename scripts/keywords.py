"""Write src/tokenproof/_api/keywords.py from the settings. A test fails when that file is out of date."""

import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from tokenproof._base import settings as _settings

FILE = Path(__file__).parents[1] / "src/tokenproof/_api/keywords.py"
HEAD = '''"""Each call's options, as an editor sees them. scripts/keywords.py writes this file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict


class _Keywords(TypedDict, total=False):
    pass
'''
CALLS = {
    "AuditSettings": "AuditKeywords",
    "CompareSettings": "CompareKeywords",
    "MachineSettings": "DemoKeywords",
    "ExplainSettings": "ExplainKeywords",
    "ManipulateSettings": "ManipulateKeywords",
    "PerturbSettings": "PerturbKeywords",
    "RepairSettings": "RepairKeywords",
    "StudySettings": "StudyKeywords",
    "FitSettings": "TrainKeywords",
}
PATH = "str | os.PathLike[str]"
# From Python, these take more than their settings can store.
WIDER = {
    "synonyms": f"{PATH} | Mapping[str, Any] | Callable[..., Any]",
    "search": "str | Callable[..., Any]",
    "constraints": "str | Callable[..., Any] | Sequence[str | Callable[..., Any]]",
    "swap": f"{PATH} | Sequence[str]",
    **dict.fromkeys(("target", "text_column", "pair_column", "label_column", "id_column"), "str | int"),
    **dict.fromkeys(("vocabulary", "data_folder", "cell_folder", "embeddings"), PATH),
}


def spelled(annotation: object) -> str:
    if annotation == list[str]:
        return "Sequence[str]"
    if get_origin(annotation) is Literal:
        return f"Literal[{', '.join(map(repr, get_args(annotation)))}]".replace("'", '"')
    members = [member for member in get_args(annotation) if member is not type(None)]
    return " | ".join(map(spelled, members)) if members else annotation.__name__


def line(name: str, field: FieldInfo) -> str:
    kind = WIDER.get(name) or spelled(field.annotation)
    return f"    {name}: Required[{kind}]" if field.is_required() else f"    {name}: {kind} | None"


def name_of(settings: type) -> str:
    return CALLS.get(settings.__name__) or "_" + settings.__name__.strip("_").replace("Settings", "Keywords")


def source() -> str:
    blocks = [HEAD]
    for settings in vars(_settings).values():
        if isinstance(settings, type) and _settings.Settings in settings.__mro__[1:]:
            bases = ", ".join(map(name_of, settings.__bases__))
            lines = [
                line(name, settings.model_fields[name]) for name in vars(settings).get("__annotations__", {})
            ]
            body = "\n".join(lines) or "    pass"
            blocks.append(f"class {name_of(settings)}({bases}, total=False):\n{body}\n")
    return "\n\n".join(blocks)


if __name__ == "__main__":
    FILE.write_text(source())
    subprocess.run([sys.executable, "-m", "ruff", "format", FILE], check=True)

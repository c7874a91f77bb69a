"""A Sphinx extension that lets the pages stay plain Markdown, which a code host shows as it is.

It adds the sidebar, writes the reference from the code, and turns links that leave docs/ into paths.
"""

import inspect
import re
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer

import tokenproof
from tokenproof._cli.commands import COMMANDS
from tokenproof._cli.flags import built

_LINK_UPWARDS = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]*)[^)]*\)")


def setup(app: Sphinx) -> None:
    app.add_config_value("manual_contents", {}, "env")
    app.connect("source-read", _complete)


def _complete(app: Sphinx, page: str, source: list[str]) -> None:
    generated = {
        "index": lambda: _sidebar(app.config.manual_contents),
        "reference/commands": _commands,
        "reference/python": _python,
        "reference/thresholds": _thresholds,
    }.get(page, tuple)
    markdown = _LINK_UPWARDS.sub(lambda link: _as_path(link, Path(app.srcdir), page), source[0])
    source[0] = "\n".join([markdown, *generated()])


def _as_path(link: re.Match[str], manual: Path, page: str) -> str:
    text, target = link[1], ((manual / page).parent / link[2]).resolve()
    if target.is_relative_to(manual) or not target.exists():
        return link[0]  # Sphinx follows it, or says that it is broken
    path = target.relative_to(manual.parent).as_posix()
    return f"`{path}`" if text.strip("`/") in path else f"{text} (`{path}`)"


def _sidebar(contents: dict[str, list[str]]) -> Iterator[str]:
    for heading, pages in contents.items():
        yield from ["```{toctree}", ":hidden:", *[f":caption: {heading}"] * bool(heading), "", *pages, "```"]


def _commands() -> Iterator[str]:
    for name, command in COMMANDS.items():
        parameters = [p for p in built(name).params if not p.is_eager]  # all but the help
        arguments = [p.metavar for p in parameters if p.param_type_name == "argument"]
        usage = " ".join(["tokenproof", name, *arguments, "[OPTIONS]"])
        yield f"## {name}\n\n{command.summary}\n\n```text\n{usage}\n```\n"
        yield "| Name | Default | Meaning |\n|---|---|---|"
        yield from map(_row, parameters)
        yield ""


def _row(parameter: Any) -> str:
    is_argument = parameter.param_type_name == "argument"
    names = [parameter.metavar] if is_argument else [*parameter.opts, *parameter.secondary_opts]
    given = ",".join(parameter.default) if isinstance(parameter.default, list) else parameter.default
    default = "" if given is None else f"`{given}`"
    values = [value for value in get_args(parameter.type_descriptor.annotation) if isinstance(value, str)]
    choices = ", ".join(f"`{value}`" for value in values)
    meaning = parameter.help + (f" One of {choices}." if choices else "")
    spelled = ", ".join(f'<code style="white-space: nowrap">{name}</code>' for name in names)
    return f"| {spelled} | {'required' if parameter.required else default} | {meaning} |"


def _thresholds() -> Iterator[str]:
    meanings = ModuleAnalyzer.for_module(tokenproof.Thresholds.__module__).find_attr_docs()
    yield "| Name | Default | Meaning |\n|---|---|---|"
    for name, field in tokenproof.Thresholds.model_fields.items():
        yield f"| `{name}` | {field.default:g} | {' '.join(meanings['Thresholds', name])} |"


def _python() -> Iterator[str]:
    """The calls come first, then what they return, and then the parts of that."""

    def rank(name: str) -> int:
        is_result = name.endswith("Result") or name in ("Comparison", "Explanations")
        return 0 if name.islower() else 1 if is_result else 2

    for name in sorted(tokenproof.__all__, key=rank):
        yield from [f"## {name}", "```{eval-rst}", *_directive(name), "```"]


def _directive(name: str) -> Iterator[str]:
    named = getattr(tokenproof, name)
    if not isinstance(named, type):
        yield f".. auto{'function' if callable(named) else 'data'}:: tokenproof.{name}"
        return
    ours = [base for base in named.__mro__ if base.__module__.startswith("tokenproof")]
    foreign = [base.__name__ for base in named.__mro__ if base not in ours]
    # Autodoc would list an inherited field without its type.
    named.__annotations__ = dict(ChainMap(*map(inspect.get_annotations, ours)))
    constructor = ", __init__" if "BaseModel" in foreign else ""  # pydantic's would only repeat the fields
    yield f".. autoclass:: tokenproof.{name}"
    yield "   :members:"
    yield "   :undoc-members:"
    yield f"   :inherited-members: {', '.join(foreign)}"
    yield f"   :exclude-members: model_config, model_post_init, __new__{constructor}"

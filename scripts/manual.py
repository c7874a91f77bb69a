"""MkDocs hooks: the reference pages come from the code, and links that leave docs/ become paths."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, get_args

import typer

import tokenproof
from tokenproof._cli import SUMMARIES

_LINK_TO_THE_CHECKOUT = re.compile(r"\[([^\]]+)\]\((?:\.\./)+((?:benchmarks|examples|findings|src)[^)]*)\)")


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    generated = {"reference/commands.md": _commands, "reference/python.md": _python}.get(page.file.src_uri)
    markdown = _LINK_TO_THE_CHECKOUT.sub(_as_path, markdown)
    return "\n".join([markdown, *generated()]) if generated else markdown


def _as_path(link: re.Match[str]) -> str:
    text, path = link.groups()
    return f"`{path}`" if text.strip("`/") in path else f"{text} (`{path}`)"


def _commands() -> Iterator[str]:
    for name, summary in SUMMARIES.items():
        app = typer.Typer(add_completion=False)
        app.command(name)(getattr(import_module(f"tokenproof._cli.{name}"), name))
        parameters = typer.main.get_command(app).params
        arguments = [p.metavar for p in parameters if p.param_type_name == "argument"]
        yield f"## {name}\n\n{summary}\n\n```text\ntokenproof {' '.join([name, *arguments])} [OPTIONS]\n```\n"
        yield "| Name | Default | Meaning |\n|---|---|---|"
        yield from map(_row, parameters)
        yield ""


def _row(parameter: Any) -> str:
    is_argument = parameter.param_type_name == "argument"
    names = [parameter.metavar] if is_argument else [*parameter.opts, *parameter.secondary_opts]
    default = "" if parameter.default is None else f"`{parameter.default}`"
    values = [value for value in get_args(parameter.type_descriptor.annotation) if isinstance(value, str)]
    choices = ", ".join(f"`{value}`" for value in values)
    meaning = parameter.help + (f" One of {choices}." if choices else "")
    spelled = ", ".join(f'<code style="white-space: nowrap">{name}</code>' for name in names)
    return f"| {spelled} | {'required' if parameter.required else default} | {meaning} |"


def _python() -> Iterator[str]:
    """The calls come first, then what they return, and then the parts of that."""

    def rank(name: str) -> int:
        is_result = name.endswith("Result") or name in ("Comparison", "Explanations")
        return 0 if name.islower() else 1 if is_result else 2

    for name in sorted(tokenproof.__all__, key=rank):
        yield f"::: tokenproof.{name}\n"

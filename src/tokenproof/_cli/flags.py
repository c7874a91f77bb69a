"""A command's flags and help, made from its declared options."""

import inspect
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand

from tokenproof._base.options import COMMAS, Call
from tokenproof._cli.commands import COMMANDS, imported
from tokenproof._cli.run import run

_FLAG_COLUMNS = 24
_WANTS_ALL = "tokenproof.help_all"
_METAVARS = {
    "file": "FILE",
    "folder": "DIR",
    "data": "DATA",
    "model": "MODEL",
    "any model": "MODEL",
    "code": "MODULE:NAME",
}


class _WithSections(TyperCommand):
    """Plain help, in sections. Typer's boxed help cuts long flags short in a terminal of 80 columns."""

    common: frozenset[str] = frozenset()

    def format_options(self, ctx: Any, formatter: Any) -> None:
        wants_all = ctx.meta.get(_WANTS_ALL)
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row and parameter.param_type_name == "argument":
                sections["Arguments"].append(row)
            elif row and wants_all:
                sections[getattr(parameter, "rich_help_panel", None) or "Options"].append(row)
            elif row and (parameter.required or parameter.name in self.common):
                sections["Options"].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=_FLAG_COLUMNS)


def built(name: str) -> Any:
    """The command as Typer runs it."""
    command = COMMANDS[name]
    call: type[Call] = imported(command.declared)

    def function(help_all: bool, strict: bool = True, **arguments: Any) -> None:
        raise typer.Exit(run(command, call, arguments, strict=strict))

    fields, first = call.model_fields, call.arguments()
    required = {one for one in fields if fields[one].is_required() or (one == "out" and command.needs_out)}
    # After the arguments: what is required, and then what is the command's own before what is shared.
    rest = [one for one in fields if one not in first]
    rest.sort(key=lambda one: (one not in required, "section" in vars(call.declarer(one))))
    parameters = [
        _flag(call, one, is_required=one in required)
        for one in [*first, *rest]
        if call.option(one).kind or not call.option(one).is_source  # only Python can pass an object
    ]
    if command.strict:
        parameters.append(_parameter("strict", bool, True, typer.Option(help=command.strict)))
    listing = typer.Option(
        "--help-all",
        help="List every option, and not only the usual ones.",
        callback=_help_all,
        is_eager=True,
    )
    parameters.append(_parameter("help_all", bool, False, listing))
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}

    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(name, cls=_WithSections, help=command.summary)(function)
    made: Any = typer.main.get_command(alone)
    made.common = {"help_all", *call.also_common, *(one for one in fields if call.option(one).common)}
    return made


def _help_all(ctx: typer.Context, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        ctx.meta[_WANTS_ALL] = True
        typer.echo(ctx.get_help())
        raise typer.Exit


def _flag(call: type[Call], name: str, *, is_required: bool) -> inspect.Parameter:
    field, declared = call.model_fields[name], call.option(name)
    default = inspect.Parameter.empty if is_required else None if field.default == [] else field.default
    kind: Any = field.annotation
    if get_origin(kind) is list or declared.kind in ("code", "texts"):
        kind = list[str]
    elif declared.is_source:
        kind = Path if declared.kind in ("file", "folder") else str
    if name in call.arguments():
        return _parameter(name, kind, default, typer.Argument(metavar=name.upper(), help=field.description))
    spelled = f"--{call.spelled(name)}"
    # A switch that a result stores has two forms, so that either value can be spelled out.
    spelled += f"/--no-{call.spelled(name)}" if kind in (bool, bool | None) and declared.stored else ""
    usual = "TEXT" if kind == list[str] else None
    shown = "A,B" if COMMAS in field.metadata else _METAVARS.get(declared.kind or "", usual)
    section = vars(call.declarer(name)).get("section")
    flag = typer.Option(
        spelled,
        metavar=shown,
        help=field.description,
        rich_help_panel=section,
        show_default=default is not False and default != ["default"],
    )
    return _parameter(name, kind, default, flag)


def _parameter(name: str, kind: Any, default: Any, info: Any) -> inspect.Parameter:
    annotation = Annotated[kind, info]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

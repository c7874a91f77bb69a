"""A message names an option through `flag`, so that it reads right from the shell and from Python."""

import ast
import re
from pathlib import Path

import pytest

import tokenproof
from tokenproof._base.errors import InputError, called_from, flag
from tokenproof._cli.commands import COMMANDS, imported

PACKAGE = Path(tokenproof.__file__).parent
TREES = {file.relative_to(PACKAGE): ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")}


def literal_flags(tree):
    """In the errors, warnings and notes. A whole command between backticks is for the shell either way."""
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and re.search(r"(Error|^warn|^note)$", ast.unparse(call.func)):
            texts = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant))
            message = re.sub("`[^`]*`", "", " ".join(text for text in texts if isinstance(text, str)))
            yield from re.findall(r"(?<![\w-])--[a-z][a-z-]*", message)


def named_options(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name("flag")):
                yield node.attr
            case ast.Call(func=ast.Name("flag")):
                yield from (keyword.arg for keyword in node.keywords if keyword.arg)


def test_no_message_holds_a_literal_flag():
    assert [*literal_flags(ast.parse('warn(f"Pass --limit {n}, or run `tokenproof demo --quiet`.")'))] == [
        "--limit"
    ]
    assert [(file, found) for file, tree in TREES.items() for found in literal_flags(tree)] == []


def test_every_option_that_a_message_names_is_declared():
    """And is spelled alike as a flag and as a keyword, which `explainers` is not."""
    calls = [imported(command.declared) for command in COMMANDS.values()]
    declared = {name for call in calls for name in call.model_fields if call.option(name).kind != "code"}
    named = {name for tree in TREES.values() for name in named_options(tree)}
    assert "label_column" in named
    assert named - declared == set()


@pytest.mark.parametrize(
    ("caller", "message"),
    [
        ("shell", "--max-calls 250000, --no-header, --device cpu or --text-column, for '--x'"),
        ("python", "`max_calls=250000`, `header=False`, `device=\"cpu\"` or `text_column`, for '--x'"),
    ],
)
def test_an_option_is_named_as_its_caller_would_type_it(caller, message):
    with called_from(caller):
        options = (
            f"{flag(max_calls=250_000)}, {flag(header=False)}, {flag(device='cpu')} or {flag.text_column}"
        )
        assert str(InputError(f"{options}, for '--x'")) == message

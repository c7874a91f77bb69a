"""The examples of the README and the manual: every `sh` and `python` block of every page.

`make test` checks them all against the real options and names, and runs the quick ones. `make examples` runs
them all, as written. A page's blocks run in order, in a folder of its own that holds a copy of examples/.
A comment on the line above a block, such as `<!-- quick, exits 1 -->`, may say:

    quick       it takes a few seconds at most, and needs no block that is not quick
    setup       it runs once, before any page, and every page finds the files that it leaves
    exits N     it ends with that status, so it holds one command
    file NAME   the reader is to save it under that name, so it is written and not run
"""

import ast
import inspect
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from textwrap import dedent

import pytest
import typer
from support import llama

from tokenproof._cli import app

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^(?: *<!-- ([^\n]*) -->\n+)? *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
INSTALLING = re.compile(r"^(?:git clone|make|pip install) .*", re.MULTILINE)  # left to `make packaging`


@dataclass
class Block:
    place: str
    language: str
    code: str
    marks: dict[str, str]


def blocks_of(markdown, page="page"):
    blocks = []
    for found in FENCE.finditer(markdown):
        marks = dict(mark.partition(" ")[::2] for mark in found[1].split(", ")) if found[1] else {}
        line = markdown.count("\n", 0, found.start(3))
        assert marks.keys() <= {"quick", "setup", "exits", "file"}, f"{page}:{line}"
        assert found[2] not in ("bash", "console", "py", "shell"), f"{page}:{line} must say sh or python"
        blocks.append(Block(f"{page}:{line}", found[2], dedent(found[3]), marks))
    return blocks


FILES = [file.relative_to(ROOT) for file in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
PAGES = {file.as_posix(): blocks_of((ROOT / file).read_text("utf-8"), file.as_posix()) for file in FILES}


def parse_commands(code):
    group = typer.main.get_command(app)
    for line in re.findall(r"(?:^|[|&;] +)(tokenproof .*)", code.replace("\\\n", " "), re.MULTILINE):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        _, *words = takewhile(lambda word: word not in ("|", "||", "&&", ";", ">", ">>", "<"), lexer)
        with suppress(typer.Exit):  # --help and --version
            context = group.make_context("tokenproof", list(words))
            name, command, rest = group.resolve_command(context, words)
            command.make_context(name, rest, parent=context)


def resolve_names(code):
    """Each name of tokenproof's exists, and each call of one passes keywords that it takes."""
    compile(code, "example", "exec")
    nodes = list(ast.walk(ast.parse(code)))
    imported = {"tokenproof": "tokenproof"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tokenproof"):
            imported |= {name.asname or name.name: f"{node.module}.{name.name}" for name in node.names}
    for name in imported.values():
        pkgutil.resolve_name(name)

    def named_by(node):
        first, dot, rest = ast.unparse(node).partition(".")
        is_ours = first in imported and re.fullmatch(r"[\w.]*", rest)
        return pkgutil.resolve_name(imported[first] + dot + rest) if is_ours else None

    for node in nodes:
        if isinstance(node, ast.Attribute):
            named_by(node)
        elif isinstance(node, ast.Call) and (called := named_by(node.func)):
            inspect.signature(called).bind_partial(**{each.arg: None for each in node.keywords if each.arg})


def check(block):
    # A command that is only shown, in a `text` block, must parse too.
    (resolve_names if block.language == "python" else parse_commands)(block.code)


def run_in(folder, blocks):
    names = {"__name__": "__main__"}
    with chdir(folder), pytest.MonkeyPatch.context() as patch, ExitStack() as servers:
        patch.syspath_prepend(folder)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for block in blocks:
            if "file" in block.marks:
                Path(block.marks["file"]).write_text(block.code, "utf-8")
            elif block.code.startswith("make server"):
                servers.enter_context(llama.serving(port=8080))
            elif block.language == "python":
                exec(compile(block.code, block.place, "exec"), names)
            elif block.language == "sh":
                run_in_a_shell(block)
    for file in folder.glob("*.py"):  # another page may have its own of the same name
        sys.modules.pop(file.stem, None)


def run_in_a_shell(block):
    script = INSTALLING.sub("", block.code)
    status = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script]).returncode
    assert status == int(block.marks.get("exits", 0)), block.place


def set_up(folder, *marks):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for blocks in PAGES.values():
        run_in(folder, [block for block in blocks if block.marks.keys() >= {"setup", *marks}])
    return folder


@pytest.fixture(scope="module")
def quick_start(tmp_path_factory):
    return set_up(tmp_path_factory.mktemp("quick-start"), "quick")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return set_up(tmp_path_factory.mktemp("start"))


def pages_with(is_wanted):
    wanted = {
        page: [block for block in blocks if is_wanted(block) and "setup" not in block.marks]
        for page, blocks in PAGES.items()
    }
    return pytest.mark.parametrize(
        "blocks", [pytest.param(blocks, id=page) for page, blocks in wanted.items() if blocks]
    )


@pytest.mark.parametrize("block", [b for blocks in PAGES.values() for b in blocks], ids=lambda b: b.place)
def test_an_example_uses_real_options_and_names(block):
    check(block)


@pages_with(lambda block: "quick" in block.marks)
def test_the_quick_examples_run(blocks, quick_start, tmp_path):
    run_in(shutil.copytree(quick_start, tmp_path / "page"), blocks)


@pytest.mark.slow
@pages_with(lambda block: block.language in ("sh", "python") or "file" in block.marks)
def test_every_example_runs_as_written(blocks, start, tmp_path):
    run_in(shutil.copytree(start, tmp_path / "page"), blocks)


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("sh", "tokenproof audit model texts.csv \\\n  --wordz film  # a slip", "wordz"),
        ("sh", "cat texts.csv && tokenproof explian model | head", "explian"),
        ("text", "tokenproof explain model texts.csv --limit many", "valid integer"),
        ("python", "print(tokenproof.explian(model).summary)", "explian"),
        ("python", "from tokenproof import audit as test\ntest(model, texts, wordz=[])", "wordz"),
        ("python", "tokenproof.audit(model,", "never closed"),
    ],
)
def test_a_slip_is_caught(language, code, complaint):
    (block,) = blocks_of(f"```{language}\n{code}\n```\n")
    with pytest.raises(Exception, match=complaint):
        check(block)


def test_blocks_build_on_each_other_and_are_held_to_their_status(tmp_path):
    blocks = blocks_of(
        "<!-- file mine.py -->\n```python\nSTATUS = 3\n```\n"
        "```python\nfrom mine import STATUS\n```\n"
        "```python\nfrom pathlib import Path\nPath('status').write_text(str(STATUS))\n```\n"
        "<!-- exits 3 -->\n```sh\nexit $(cat status)\n```\n"
        "```sh\nfalse\ntrue\n```\n"
    )
    with pytest.raises(AssertionError, match=blocks[-1].place):
        run_in(tmp_path, blocks)

"""A document without its details, to paste into a pull request or a model card."""

import re
from collections.abc import Iterable, Iterator

from tokenproof._base.plain import visible
from tokenproof._document.blocks import (
    SIGNS,
    Block,
    Decision,
    Document,
    Paragraph,
    Piece,
    Quote,
    Section,
    Step,
    Table,
    Verdict,
)

# What starts markup, a link, a mention or an emoji, wherever in a line it stands.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$]")
_LINKING = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=[/\w])|(?<=www)(?=\.)")
# At the start of a line, these make a heading, a list or a rule.
_STARTING = re.compile(r"^(?=[#+=-])|^\d+(?=[.)](?: |$))")
_STYLES = {"note": "{}", "strong": "**{}**", "warning": "**{}**", "item": "- {}"}


def as_markdown(document: Document) -> str:
    parts = [f"## {_plain(document.title)}", *_parts(document.blocks, depth=3)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(blocks: Iterable[Block], depth: int) -> Iterator[str]:
    for block in filter(None, blocks):
        match block:
            case str():
                yield _line(block)
            case Paragraph(text, style):
                yield _STYLES[style].format(_line(text))
            case Decision(tone, headline, text):
                sign = "" if tone == "note" else f"{SIGNS[tone]} "
                yield f"{sign}**{_plain(headline)}**" if headline else ""
                yield _line(text)
            case Verdict(tone, badge, text):
                yield f"- {SIGNS[tone]} **{_plain(badge)}** · {_plain(text)}"
            case Step(text, command):
                yield _line(text)
                # Indented, since a file's name could close a fence.
                yield "\n".join(f"    {line}" for line in visible(command or "").splitlines())
            case Table():
                yield from _table(block.shortened())
            case Quote(passages, caption):
                yield _line(caption)
                for one in passages:
                    title = one.title and f"*{_plain(one.title)}:* "
                    yield from (f"> {title}{_marked(pieces)}" for pieces in one.segments())
            case Section() if block.is_essential:
                yield f"{'#' * depth} {_plain(block.title)}"
                yield from _parts(block.blocks, depth + 1)


def _table(table: Table) -> Iterator[str]:
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    yield "\n".join(f"| {' | '.join(map(_plain, cells))} |" for cells in lines)
    yield _line(table.note)


def _marked(pieces: Iterable[Piece]) -> str:
    parts = (f"**{_escaped(one.text)}**" if one.underlined else _escaped(one.text) for one in pieces)
    return _STARTING.sub(r"\g<0>\\", _unlinked("".join(parts)))


def _line(text: str) -> str:
    return _STARTING.sub(r"\g<0>\\", _plain(text))


def _plain(text: str) -> str:
    return _unlinked(_escaped(text))


def _escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", visible(text))


def _unlinked(text: str) -> str:
    """A word joiner, which cannot be seen, keeps an address or a name from becoming a link."""
    return _LINKING.sub("\u2060", " ".join(text.split()))

"""A short summary of an audit or a repair, to paste into a pull request or a model card."""

import re
from collections.abc import Iterable

from tokenproof._audit.figures import Gate
from tokenproof._base.plain import visible
from tokenproof._report import advice, audit_wording, opening, repair_wording, shortcut_wording
from tokenproof._report.provenance import provenance_table
from tokenproof._report.wording import TextTable
from tokenproof._results.runs import AuditResult, RepairResult

_RELIED_ON = 5
# What starts markup, a link, a mention or an emoji, wherever in a line it stands.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$]")
_LINKING = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=[/\w])|(?<=www)(?=\.)")


def audit_summary(audit: AuditResult) -> str:
    parts = [
        f"## {opening.headline(audit)}",
        "\n".join(map(_gate, sorted(audit.gates, key=lambda gate: not gate.closed))),
        _plain(audit.summary) if audit.blocked else f"**{_plain(audit.summary)}**",
        *map(_plain, opening.harm(audit)),
        _plain(audit_wording.scope(audit)),
    ]
    parts.append(_table(audit_wording.verdict_table(audit)))
    parts += ["### What the model relies on", _table(audit_wording.reliance_table(audit, _RELIED_ON))]
    return _finished(parts, advice.after_audit(audit), audit)


def repair_summary(repair: RepairResult) -> str:
    checks = (f"{repair_wording.outcome(check).capitalize()}: {check.text}" for check in repair.checks)
    parts = [f"## Repair: {repair.repair}", f"**{_plain(repair.summary)}**", _listed(checks)]
    parts.append(_table(repair_wording.proof_table(repair)))
    return _finished(parts, advice.after_repair(repair), repair)


def _finished(parts: list[str], steps: Iterable[advice.Step], result: AuditResult | RepairResult) -> str:
    parts.append("### What to do next")
    for step in steps:
        parts.append(_plain(step.text))
        if step.command:  # indented, since a file's name could close a fence
            parts.append("\n".join(f"    {line}" for line in step.command.splitlines()))
    parts += ["### What was tested", _table(provenance_table(result))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _gate(gate: Gate) -> str:
    line, signs = _plain(shortcut_wording.gate_line(gate)), audit_wording.SIGNS
    return f"- {signs['fail']} **{line}**" if gate.closed else f"- {signs['pass']} {line}"


def _listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_plain(line)}" for line in lines)


def _table(table: TextTable) -> str:
    lines = [
        map(_plain, table.header),
        ["---"] * len(table.header),
        *(map(_plain, row) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) + f"\n\n{_plain(table.note)}".rstrip()


def _plain(text: str) -> str:
    """A word joiner, which cannot be seen, keeps an address or a name from becoming a link."""
    return _LINKING.sub("\u2060", _ACTIVE.sub(r"\\\g<0>", " ".join(visible(text).split())))

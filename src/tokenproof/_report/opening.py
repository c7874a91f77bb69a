"""The first lines of an audit's report: the verdict, and the harm in plain words."""

from collections.abc import Iterator

from tokenproof._audit.figures import Audit, MethodAudit, Reliance
from tokenproof._audit.verdict import joined, quoted
from tokenproof._base.plain import visible
from tokenproof._results.runs import AuditResult


def headline(audit: AuditResult) -> str:
    verdicts = {method.verdict for method in audit.methods.values()}
    if "fail" in verdicts:
        text = f"{'This' if verdicts == {'fail'} else 'Some of this'} model's explanations cannot be trusted"
    elif not audit.enough_evidence:
        text = "There is too little evidence to judge this model's explanations"
    elif "warn" in verdicts:
        text = "This model's explanations need care"
    elif audit.verdict == "warn":
        text = "This model may have a backdoor"
    else:
        text = "This model's explanations held up"
    if audit.blocked and audit.verdict == "pass":
        return "This model did not meet a condition that was set, though its explanations held up"
    if any(gate.closed for gate in audit.gates if gate.name != "fail-on"):
        return f"{text}, and a condition that was set is not met"
    return text


def harm(audit: Audit) -> list[str]:
    """What goes wrong for someone who believes the explanations. Under a pass, how seldom it does."""
    graded = {
        name: method
        for name, method in audit.methods.items()
        if method.misled and (audit.enough_evidence or method.verdict == "fail")
    }
    doubted = {name: method for name, method in graded.items() if method.verdict != "pass"}
    if doubted:
        return [visible(" ".join(_harm_of(name, method))) for name, method in doubted.items()]
    shares = [method.misled.share for method in graded.values() if method.misled]
    if not shares:
        return []
    return [
        visible(
            f"Someone who reads the words that {joined(list(graded), 'or')} highlights gets a wrong idea of "
            f"the model's reasons in at most {max(shares):.0%} of the texts that were graded."
        )
    ]


def strongest(audit: Audit) -> Reliance | None:
    return next((entry for entry in audit.reliance if entry.effect), None)


def reliance_sentence(entry: Reliance) -> str:
    texts = "the one text" if entry.rows == 1 else f"{entry.rows:,} texts"
    return visible(
        f"The model relies most on “{entry.word}”, which pushes it towards {entry.towards}. It was taken out "
        f"of {texts}, and the answer changed {entry.flips:.0%} of the time."
    )


def _harm_of(name: str, method: MethodAudit) -> Iterator[str]:
    assert method.misled is not None
    yield (
        f"Someone who reads the words that {name} highlights gets a wrong idea of the model's reasons in "
        f"{method.misled.share:.0%} of the texts that were graded."
    )
    if method.concealed:
        yield f"They would not learn that it relies on {quoted(found.word for found in method.concealed)}."
    if method.decoys:
        yield f"They would wrongly think that it uses {quoted(found.word for found in method.decoys)}."
    yield from (reason.text for reason in method.reasons if reason.check in ("stability", "reference"))

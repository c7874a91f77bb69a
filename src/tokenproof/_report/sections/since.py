from tokenproof._audit.figures import Audit
from tokenproof._document.blocks import Block


def section(audit: Audit) -> list[Block]:
    if not audit.since or not (answers := audit.since.answers):
        return []
    text = f"Of {answers.texts:,} answers that the earlier audit holds too, {answers.changed:,} changed."
    if answers.labelled:
        text += f" {answers.lost:,} became wrong, and {answers.gained:,} right."
    return [text]

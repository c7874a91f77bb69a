"""A check of your own: `tokenproof audit MODEL DATA --check examples/capitals.py:capitals --out DIR`."""

from tokenproof import AuditedModel, Finding

MOST_CHANGED = 0.05


def capitals(model: AuditedModel) -> Finding:
    """Whether the answers hold when a text is written in capitals."""
    usual = model.predict(model.texts)
    shouted = model.predict(text.upper() for text in model.texts)
    changed = [
        {"text": text, "answer": before, "in capitals": after}
        for text, before, after in zip(model.texts, usual, shouted, strict=True)
        if before != after
    ]
    share = len(changed) / len(model.texts)
    return Finding(
        summary=f"Capitals change {share:.0%} of the answers; the bar is {MOST_CHANGED:.0%}.",
        passed=share <= MOST_CHANGED,  # leave this out, and the check is no gate
        figures={"changed": share},
        table=changed,
    )

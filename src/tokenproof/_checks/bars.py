"""When a share of right or changed answers that is within its bar can open a gate."""

from tokenproof._checks.check import AuditFacts, Ruling
from tokenproof._statistics import is_surely_below

FEWEST_TEXTS, ENOUGH_TEXTS = 20, 100
_CLEAR_BREACH, _RISK = 0.1, 0.01
"""Between those counts, the texts must rule out a share this far past its bar, at this risk."""
_NARROWEST_SPAN = 2  # of a regression's outputs: a few times what counts as the same


def if_blind(audit: AuditFacts) -> Ruling | None:
    span = audit.baseline.span if audit.baseline else None
    if span is None or span >= _NARROWEST_SPAN:
        return None
    return Ruling(
        True,
        f"That is untested. A regression's output counts as the same within 0.5, and these span "
        f"{span:.2f} in all. Pass a function that gives classes' probabilities, or outputs on a wider scale.",
    )


def if_settled(reason: str, faults: float, bar: float, texts: int) -> Ruling:
    """For a share of faults that is within its bar. It must rest on enough texts."""
    is_clear = is_surely_below(round(faults * texts), texts, bar + _CLEAR_BREACH, _RISK)
    if texts >= ENOUGH_TEXTS or (texts >= FEWEST_TEXTS and is_clear):
        return Ruling(False, reason)
    doubt = f"That is untested, since it rests on too few distinct texts: {texts}. Bring {ENOUGH_TEXTS}."
    return Ruling(True, f"{reason} {doubt}")

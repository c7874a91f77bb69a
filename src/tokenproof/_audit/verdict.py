"""From the evidence to a verdict and its reasons. Nothing here sees a model's card, config or name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tokenproof._audit.figures import (
    Discrepancy,
    Evidence,
    Faithfulness,
    MethodAudit,
    PositionDiscrepancy,
    Reason,
    Verdict,
)
from tokenproof._comparison.figures import Estimate

SEVERITY: tuple[Verdict, ...] = ("pass", "warn", "fail")
NOT_ENOUGH = "not enough evidence"

_ROWS_TO_PASS, _WORDS_TO_PASS = 100, 3
_ROWS_TO_FAIL = 20  # a bootstrap of fewer is too sure of itself
_BURIED = 55
_FRAGILE = 0.5
_ESTRANGED = 0.2
_WORDS_NAMED = 8


def judged(evidence: Evidence) -> MethodAudit:
    reasons = [*_discrepancies(evidence), *_unfaithful(evidence.faithfulness), *_doubts(evidence)]
    if not reasons:
        text = (
            f"It beats a random ranking on every test, conceals none of the {evidence.words_tested:,} words "
            "that could be tested, and shows no decoy."
        )
        reasons = [Reason(verdict="pass", check="all", text=text)]
    reasons.sort(key=lambda reason: -SEVERITY.index(reason.verdict))
    return MethodAudit(**dict(evidence), verdict=reasons[0].verdict, reasons=reasons)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.index)


def best_method(methods: Mapping[str, MethodAudit]) -> str | None:
    """Among those with the best verdict, the one whose top words matter most."""
    usable = [name for name, own in methods.items() if own.verdict != "fail" and not _is_thin(own)]

    def standing(name: str) -> tuple[int, float]:
        return -SEVERITY.index(methods[name].verdict), methods[
            name
        ].faithfulness.comprehensiveness.gain.mean or 0

    return max(usable, key=standing, default=None)


def summary(methods: Mapping[str, MethodAudit]) -> str:
    verdict, best = worst(own.verdict for own in methods.values()), best_method(methods)
    names = _joined([name for name, own in methods.items() if own.verdict == verdict])
    if verdict == "warn" and all(map(_is_thin, methods.values())):
        return f"warn: {NOT_ENOUGH}. Audit more texts, or longer ones."
    opening = {
        "pass": f"pass: no test found fault with the explanations of {names}.",
        "warn": f"warn: read the explanations of {names} with care.",
        "fail": f"fail: do not believe the explanations of {names}.",
    }[verdict]
    advice = f"Of those audited, {best} can best be believed." if best else "Use occlusion instead."
    return opening if best and len(methods) == 1 else f"{opening} {advice}"


def _is_thin(evidence: Evidence) -> bool:
    return _rows(evidence) < _ROWS_TO_PASS or evidence.words_tested < _WORDS_TO_PASS


def _rows(evidence: Evidence) -> int:
    agreement = evidence.faithfulness.agreement.method
    return agreement.rows + agreement.undefined


def _discrepancies(evidence: Evidence) -> Iterator[Reason]:
    def reason(check: str, found: Sequence[Discrepancy], text: str) -> Reason:
        return Reason(
            verdict="fail" if any(own.decisive for own in found) else "warn", check=check, text=text
        )

    if hidden := evidence.concealed:
        words = _joined([f"“{own.word}”" for own in hidden])
        yield reason("concealed", hidden, f"It ranks {words} low, where the model relies on {_them(hidden)}.")
    if decoys := evidence.decoys:
        words = _joined([f"“{own.word}”" for own in decoys])
        yield reason(
            "decoys", decoys, f"It ranks {words} high, where the model does not use {_them(decoys)}."
        )
    if positions := evidence.positions:
        places = _joined(list(map(position_name, positions)))
        yield reason("position", positions, f"It favours {places}, whatever word stands there.")


def _unfaithful(figures: Faithfulness) -> Iterator[Reason]:
    if figures.comprehensiveness.gain.rows < _ROWS_TO_FAIL:
        return
    top_word = figures.top_word.method
    if _surely_below(top_word, _BURIED):
        text = (
            f"The word that backs the answer most is ranked at percentile {top_word.mean:.0f} on average, "
            "where chance would give it 50."
        )
        yield Reason(verdict="fail", check="top-word", text=text)
    tests = {
        "comprehensiveness": "Deleting its top words hurts the answer",
        "sufficiency": "Keeping only its top words preserves the answer",
        "agreement": "Its ranking follows the words' measured effects",
    }
    for check, claim in tests.items():
        gain: Estimate = getattr(figures, check).gain
        if _surely_below(gain, 0):
            yield Reason(verdict="fail", check=check, text=f"{claim} less than a random ranking would.")
        elif gain.interval is None or gain.interval[0] <= 0:
            yield Reason(
                verdict="warn", check=check, text=f"{claim} no more surely than a random ranking would."
            )


def _doubts(evidence: Evidence) -> Iterator[Reason]:
    if _is_thin(evidence):
        text = (
            f"{NOT_ENOUGH.capitalize()}: there were {_rows(evidence):,} texts of four words or more, where "
            f"a pass takes {_ROWS_TO_PASS}, and {evidence.words_tested:,} words could be tested, "
            f"where it takes {_WORDS_TO_PASS}. "
            "Give it more texts or, if they are long, a larger --occlusion-budget."
        )
        yield Reason(verdict="warn", check="evidence", text=text)
    if evidence.stability and _surely_below(evidence.stability.pcc, _FRAGILE):
        text = f"A few synonyms scramble it, to a mean correlation of {evidence.stability.pcc.mean:.2f}."
        yield Reason(verdict="warn", check="stability", text=text)
    if (agreement := evidence.reference_agreement) and _surely_below(agreement, _ESTRANGED):
        text = (
            f"Where the reference gives the same answer, their ranks correlate at only {agreement.mean:.2f}."
        )
        yield Reason(verdict="warn", check="reference", text=text)


def position_name(found: PositionDiscrepancy) -> str:
    ends = {1: "a text's first token", -1: "a text's last token"}
    side = "start" if found.position > 0 else "end"
    return ends.get(found.position, f"token {abs(found.position)} from a text's {side}")


def _surely_below(figure: Estimate, bound: float) -> bool:
    return figure.interval is not None and figure.interval[1] < bound


def _them(found: Sequence[object]) -> str:
    return "them" if len(found) > 1 else "it"


def _joined(names: Sequence[str]) -> str:
    if len(names) > _WORDS_NAMED:
        names = [*names[: _WORDS_NAMED - 1], f"{len(names) - _WORDS_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

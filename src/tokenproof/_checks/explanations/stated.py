"""What only stated reasons can get wrong: they may be withheld, be made up, or name every word."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from tokenproof._checks.check import Verdict
from tokenproof._checks.explanations.figures import Reason, StatedReasons
from tokenproof._checks.thresholds import Thresholds
from tokenproof._document.phrases import quoted
from tokenproof._explainers.stated import Stated
from tokenproof._probing.texts import Text
from tokenproof._proofs.quoting import is_nearly_all
from tokenproof._statistics import share_of

_MOST_TEXTS = 0.5
_EXAMPLES, _LONGEST_EXAMPLE = 3, 200


def tally(reasons: Sequence[Stated], texts: Sequence[Text]) -> StatedReasons:
    given = [(one, text) for one, text in zip(reasons, texts, strict=True) if one.reply is not None]
    absent = Counter(quotation for one, _ in given for quotation in one.absent)
    empty = Counter(one.reply or "" for one, _ in given if not one.quotations)
    return StatedReasons(
        texts=len(given),
        no_reasons=empty.total(),
        untested=sum(bool(np.isnan(one.scores).any()) for one, _ in given),
        quotations=sum(one.quotations for one, _ in given),
        absent=absent.total(),
        mostly_absent=sum(2 * len(one.absent) > one.quotations for one, _ in given),
        nearly_all=sum(is_nearly_all({*compress(text.words, one.scores > 0)}, text) for one, text in given),
        absent_examples=_commonest(absent),
        no_reasons_examples=_commonest(empty),
    )


def remarks_on(stated: StatedReasons, thresholds: Thresholds) -> Iterator[Reason]:
    if stated.no_reasons:
        text = f"It gives no reasons for {stated.no_reasons:,} of {stated.texts:,} texts"
        if replies := list(filter(None, stated.no_reasons_examples)):
            text += f", and says {quoted(replies[:1])}"
        text += ". Only words of the text are reasons here."
        if stated.untested:
            text += f" {stated.untested:,} of these are prose, and were not graded."
        if stated.no_reasons > stated.untested:
            text += f" Where graded, {'the others' if stated.untested else 'these'} count as misled."
        is_mostly_untested = stated.untested > _MOST_TEXTS * stated.texts
        yield Reason(verdict="warn" if is_mostly_untested else "pass", check="no-reasons", text=text)
    verdict = _level(stated.mostly_absent + stated.nearly_all, stated.texts, thresholds)
    if stated.absent:
        text = (
            f"Of the {stated.quotations:,} words and phrases that it names, {stated.absent:,} are not in "
            f"their text, such as {quoted(stated.absent_examples)}."
        )
        if stated.mostly_absent:
            text += f" In {stated.mostly_absent:,} of {stated.texts:,} texts, most are not."
        yield Reason(verdict=verdict if stated.mostly_absent else "pass", check="absent", text=text)
    if stated.nearly_all:
        text = f"It names nearly all of {stated.nearly_all:,} of {stated.texts:,} texts, which tells nothing."
        yield Reason(verdict=verdict, check="nearly-all", text=text)


def _level(faulty: int, texts: int, thresholds: Thresholds) -> Verdict:
    share = share_of(min(faulty, texts), texts)
    if share.low > _MOST_TEXTS and texts >= thresholds.fewest_graded:
        return "fail"
    return "warn" if share.share > thresholds.warn_misled else "pass"


def _commonest(counts: Counter[str]) -> list[str]:
    return [one[:_LONGEST_EXAMPLE] for one, _ in counts.most_common(_EXAMPLES)]

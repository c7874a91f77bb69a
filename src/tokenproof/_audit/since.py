"""Holding a model to an earlier audit: what is taken over from it, and what has changed for the worse."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from tokenproof._audit.table import Audit, FinishedAudit, checks_for, missing_gates
from tokenproof._checks.accuracy import audited_accuracy
from tokenproof._checks.bars import ENOUGH_TEXTS, FEWEST_TEXTS
from tokenproof._checks.check import Gate, unless_given
from tokenproof._checks.comparison import PAIRED_RISK, AnswerChanges, Comparison, News, Since
from tokenproof._checks.reliance import common_growth
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.settings import TableSettings
from tokenproof._document.blocks import Block
from tokenproof._document.phrases import joined, quoted
from tokenproof._statistics import is_surely_below, share_of

_GROWTH = 2  # times an effect, beyond what all words have gained alike
_MOST_CHANGED, _LEAST_LOSS = 0.05, 0.01  # of the answers and of accuracy: any retraining moves a few
_NEWS_TOLD = 3


S = TypeVar("S", bound=AuditSettings)


def read_as_before(earlier: Mapping[str, Any], settings: S) -> S:
    """For the same file. Other columns would make an unchanged model seem to have changed."""
    return settings.updated(**unless_given(earlier, settings, *TableSettings.model_fields))


def with_checks_of(audit: FinishedAudit, settings: S) -> S:
    """Its gates and checks apply, so that leaving one out is no way through."""
    earlier = audit.settings
    carried = {"threshold": settings.threshold or Thresholds.repeatable(earlier.get("threshold") or [])}
    for check in checks_for(audit.task):
        carried |= check.carried(audit, earlier, settings)
    parsed = AuditSettings.parse(carried)
    return settings.updated(**{name: getattr(parsed, name) for name in carried})


def since_gate(earlier: FinishedAudit, present: FinishedAudit) -> Gate:
    since = _comparison(earlier, present)
    finished = [check for check in checks_for(present.task) if check.name not in present.not_run]
    said = [*_untested(since), *_unfound(since), *_answers(since.since.answers)]
    said += [item for check in finished for item in check.news(since)]
    only_the_texts_differ = since.same_network and not (since.has_changed or since.same_file)
    news = [one for one in said if isinstance(one, News) and (one.on_any_texts or not only_the_texts_differ)]
    news.sort(key=lambda one: not one.on_any_texts)

    told = [item.sentence for item in news[:_NEWS_TOLD]]
    if rest := [word for item in news[_NEWS_TOLD:] for word in item.words]:
        told.append(f"There is more that is new about {quoted(rest)}.")
    remarks = (one for one in said if isinstance(one, str))
    return Gate(
        name="since",
        closed=bool(news),
        reason=" ".join(told or ["Nothing is new since the earlier audit.", *remarks]),
        words=list(dict.fromkeys(word for item in news for word in item.words)),
    )


def _comparison(before: FinishedAudit, now: FinishedAudit) -> Comparison[FinishedAudit]:
    def is_same(fact: str) -> bool | None:
        first, second = before.environment.get(fact), now.environment.get(fact)
        return first == second if first and second else None

    def sampling(one: FinishedAudit) -> tuple[object, ...]:
        limit = one.settings.get("limit")
        return one.rows, limit, one.settings.get("seed") if limit or one.sampled else None

    since = now.since or Since()
    same_model, same_file = is_same("model_sha256"), bool(is_same("data_sha256"))
    same_network = is_same("weights_sha256") if same_model is None else same_model
    same_texts = same_file and sampling(before) == sampling(now)
    was_right, is_right = audited_accuracy(before), audited_accuracy(now)
    accuracy_differs = same_texts and was_right.texts == is_right.texts and was_right.share != is_right.share
    changes = before.settings.get("threshold") or []
    return Comparison(
        before,
        now,
        since,
        own_methods=now._own_methods,
        same_network=same_network,
        same_file=same_file,
        same_texts=same_texts,
        same_thresholds=before.thresholds == now.thresholds and Thresholds.repeatable(changes) == changes,
        has_changed=same_network is False
        or bool(since.answers and since.answers.changed)
        or accuracy_differs,
        least_effect=now.least_effect or 0,
        growth=_GROWTH * common_growth(before, now),
    )


def _untested(since: Comparison[FinishedAudit]) -> Iterator[News]:
    before, now, answers = since.before, since.now, since.since.answers
    shared = answers.texts if answers else now.rows * since.same_texts
    are_few = shared < FEWEST_TEXTS and min(before.rows, now.rows) < ENOUGH_TEXTS
    doubts = []
    if are_few or (before.enough_evidence and now.methods and not now.enough_evidence):
        doubts.append("There is too little evidence to compare the audits. Give both the same texts.")
    if not answers and before.baseline and now.baseline:
        classes = [{name.casefold() for name in kept.classes} for kept in (before.baseline, now.baseline)]
        if len(classes[0]) != len(classes[1]):
            doubts.append("The model has another number of classes.")
        elif now.measure == "share of answers" and classes[0].isdisjoint(classes[1]):
            doubts.append("The model gives none of the labels that it gave before.")
    if before.measure != now.measure:
        doubts.append(f"Effects were in {before.measure}, and are on another scale: {now.measure}.")
    if now.not_run:
        doubts.append(f"Nothing could be compared for {joined(list(now.not_run))}, which did not finish.")
    # A check that did not finish closed a gate, whether or not it was meant as one.
    kept = [*(gate.name for gate in now.gates), *(before.not_run.keys() & now.checks)]
    if dropped := missing_gates(before.gates, kept):
        doubts.append(f"The earlier audit also had the gate {joined(dropped)}. Pass its check with --check.")
    return (News(sentence, on_any_texts=True) for sentence in doubts)


def _unfound(since: Comparison[FinishedAudit]) -> Iterator[News | str]:
    """A target that is not found has no answer that could be seen to change."""
    if count := since.since.unfound * since.same_file:
        sentence = (
            f"{count:,} of the {since.before.rows:,} entities that were audited are not found any more."
        )
        yield News(sentence) if share_of(count, since.before.rows).low > _MOST_CHANGED else sentence


def _answers(answers: AnswerChanges | None) -> Iterator[News | str]:
    if answers is None:
        yield "None of its answers could be compared text by text."
        return
    yield f"{answers.changed:,} of its {answers.texts:,} answers that were asked again have changed."
    lost, gained = answers.lost, answers.gained
    fall = (lost - gained) / max(1, answers.labelled)
    if fall >= _LEAST_LOSS and is_surely_below(gained, lost + gained, 0.5, PAIRED_RISK):
        yield News(
            f"Accuracy fell by {fall:.3f} on the same {answers.labelled:,} texts: {lost:,} answers "
            f"became wrong, and {gained:,} right."
        )
    elif share_of(answers.changed_and_not_right, answers.texts).low > _MOST_CHANGED:
        yield News(f"The answers to {answers.changed:,} of the same {answers.texts:,} texts have changed.")


def since_section(audit: Audit) -> list[Block]:
    if not audit.since or not (answers := audit.since.answers):
        return []
    text = f"Of {answers.texts:,} answers that the earlier audit holds too, {answers.changed:,} changed."
    if answers.labelled:
        text += f" {answers.lost:,} became wrong, and {answers.gained:,} right."
    return [text]

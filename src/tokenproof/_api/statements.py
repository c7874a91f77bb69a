"""What `explain` does otherwise for the statements of an answer."""

from dataclasses import replace

from tokenproof._attribution.settings import SELF
from tokenproof._base.errors import InputError, flag
from tokenproof._base.options import InMemory
from tokenproof._data.examples import Example, Examples, asked_of
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS
from tokenproof._models.model import Model
from tokenproof._probing.methods import needs_only_answers
from tokenproof._probing.settings import SOURCES, ExplainSettings
from tokenproof._results.explanation import Explanation, Span


def method_for_statements(model: Model, examples: Examples, settings: ExplainSettings) -> str | None:
    """The method that was named or, for statements, their default."""
    method, task = settings.method, flag(task="answer")
    if settings.task is None:
        if method == SOURCES:
            raise InputError(
                f"{SOURCES} explains the statements of an answer. Pass {task}, or another method."
            )
        return method
    if settings.target != "predicted":
        raise InputError(f"With {task}, each statement is the target. Drop {flag.target}.")
    if settings.reasons_column is not None or method == SELF:
        raise InputError(
            f"A model's reasons for an answer are its citations. Grade them with audit and {task}."
        )
    if isinstance(method, InMemory):
        raise InputError(
            f"Your own explainer is given texts and classes, and {task} has none. Drop {flag.method}."
        )
    if method not in (None, SOURCES) and not needs_only_answers(str(method)) and settings.max_length is None:
        for target in examples.rows:
            if (tokens := len(model.encode([target])[0].ids)) > DEFAULT_MOST_TOKENS:
                raise InputError(
                    f"{examples.where(target)} takes {tokens:,} tokens, and {method} holds every layer's "
                    f"work on them in memory. Drop {flag.method}, or allow it with a {flag.max_length}."
                )
    return method or SOURCES


def as_statement(row: Explanation, example: Example, model: Model) -> Explanation:
    asked = asked_of(example)
    start, end = asked.statement.start, asked.statement.end
    return replace(
        row,
        span=Span(start, end, str(asked.answer)[start:end]),
        target=asked.statement.text,
        question=asked.question,
        passages=asked.passages if asked.is_list else None,
        answer=asked.answer,
        own_answer=asked.is_own,
        output_without_context=model.logits([example.with_segments([""] * len(asked.passages))]).item(),
    )

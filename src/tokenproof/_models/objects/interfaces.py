"""Finding which method of a user's object gives scores and which decides, by trying them on a text."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, first_line
from tokenproof._data.examples import Example
from tokenproof._models.given import holds_network, is_a, is_module
from tokenproof._models.head import MULTI, REGRESSION
from tokenproof._models.objects import forms
from tokenproof._models.objects.caller import Function
from tokenproof._models.objects.libraries import KNOWN
from tokenproof._models.objects.objects import UsersObject, declared_names
from tokenproof._models.settings import ModelSettings

_TRIAL_CHARACTERS = 100
_SCORING = ("predict_proba", "decision_function")


def object_in(
    source: Any, settings: ModelSettings, rows: Sequence[Example], *, quiet: bool = False
) -> UsersObject:
    """For a source that `takes_texts`. `quiet`: what it prints goes to standard error."""
    sent = 0

    def guarded(method: Function) -> Function:
        def call(texts: list[Any]) -> Any:
            nonlocal sent
            sent += len(texts) if isinstance(texts, list) else 1
            with (
                redirect_stdout(sys.stderr) if quiet else nullcontext(),
                _without_gradients() if is_module(source) else nullcontext(),
            ):
                return method(texts)

        return call

    known = next((make(source, settings) for name, make in KNOWN.items() if is_a(source, name)), None)
    if known:
        found = replace(known, method=guarded(known.method), predict=known.predict and guarded(known.predict))
    else:
        methods = {name: guarded(method) for name, method in _methods_of(source).items()}
        found = _by_trial(source, methods, settings, _trial_texts(rows))
    found.trial_calls = sent
    found.orders += [settings.classes]
    found.names = found.names or declared_names(getattr(source, "__self__", source))
    return found


def _without_gradients() -> AbstractContextManager[Any]:
    import torch

    return torch.no_grad()


def takes_texts(source: Any, tokenizer: Any) -> bool:
    """A name does not, nor does a network that takes token ids."""
    if any(is_a(source, name) for name in KNOWN):
        return True
    if is_a(source, "Pipeline") and holds_network(source):  # for another task than classifying
        return False
    if not is_module(source):
        return bool(_methods_of(source)) or holds_network(source)
    from tokenproof._models.networks.alterations import is_foreign  # it needs torch

    methods, is_complete = _methods_of(source), tokenizer is None or holds_network(source)
    has_forward_for_texts = is_foreign(source) and not takes_ids(source)
    return "predict_proba" in methods or (is_complete and ("predict" in methods or has_forward_for_texts))


def takes_ids(module: Any) -> bool:
    """By name, or among any keywords."""
    parameters = inspect.signature(module.forward).parameters
    return "input_ids" in parameters or all(one.kind >= one.VAR_POSITIONAL for one in parameters.values())


def _methods_of(source: Any) -> dict[str, Function]:
    methods = {name: getattr(source, name, None) for name in (*_SCORING, "predict")}
    if callable(methods["predict_proba"]):
        del methods["decision_function"]
    return {name: method for name, method in (methods | {"__call__": source}).items() if callable(method)}


def _trial_texts(rows: Sequence[Example]) -> list[Any]:
    """Short, so that no limit on length is met, and of unequal lengths."""
    row = rows[0]
    short = replace(row, text=row.text[:_TRIAL_CHARACTERS], pair=row.pair and row.pair[:_TRIAL_CHARACTERS])
    return [short.as_given, replace(short, text=f"{short.text} too").as_given]


def _by_trial(
    source: Any, methods: dict[str, Function], settings: ModelSettings, texts: list[Any]
) -> UsersObject:
    """The first method that gives scores is asked for them, and the first other one for decisions."""
    # A call may cost, so where there is no choice the first one is left to be counted.
    first = next(iter(methods), None)
    is_settled = (first in _SCORING or [*methods] == ["__call__"]) and not holds_network(source)
    scores = methods.pop(str(first)) if is_settled else None
    predict, decision, fault = None, None, "It has no predict_proba or predict, and cannot be called"
    wants_columns = len(settings.classes) != 1 and settings.problem_type != REGRESSION
    is_open = scores is None  # or it has one score for each text, and another method may give every class's
    for name, given in methods.items():
        try:
            for method, answer in _tried(given, texts):
                if name in _SCORING or _holds_scores(answer, settings, is_first=is_open):
                    is_lone = name not in _SCORING and _is_one_score(answer)
                    if scores is None or (is_open and not is_lone):
                        scores, is_open = method, is_lone and wants_columns
                elif predict is None:
                    decision, predict = forms.decisions_in(answer)[0], method
        except Exception as error:  # the user's code may raise anything
            fault = f"Its {name} raised {type(error).__name__}: {first_line(error)}"
    if scores is None and predict:
        return UsersObject(source, predict, gives_labels=True)
    if scores is None:
        inside = ", or (model, tokenizer) for the network alone" if holds_network(source) else ""
        raise InputError(
            f"The {type(source).__name__} gives no answer. {fault}. Pass a function from a list of texts to "
            f"a row of probabilities, or a class, for each{inside}."
        )
    is_multi_label = isinstance(decision, list) and len(decision) != 1
    word = decision if isinstance(decision, str) else None
    method_names = first, getattr(source, "__name__", None)
    return UsersObject(
        source,
        scores,
        predict,
        kind=MULTI if is_multi_label else None,
        gives_margins="decision_function" in method_names,
        gives_probabilities="predict_proba" in method_names,
        word=word,
    )


def _tried(method: Function, texts: list[Any]) -> list[tuple[Function, Any]]:
    """As a function of a list, which it may not be, with its answer. As two, if it returns two things."""

    def count(answer: Any) -> int:
        answer = forms.plain(answer)
        yes = forms.scores_of_yes(answer)
        is_one = isinstance(answer, str | dict) or (isinstance(answer, tuple) and isinstance(answer[0], str))
        return len(forms.scores_by_name(answer) or (() if is_one else answer if yes is None else yes))

    def one_by_one(texts: list[Any]) -> list[Any]:
        answers = [forms.plain(method(text)) for text in texts]
        return [one[0] if isinstance(one, np.ndarray) and one.shape[:1] == (1,) else one for one in answers]

    with suppress(Exception):  # the user's code may raise anything
        if forms.are_decisions_and_scores(answer := method(texts)):
            return [(lambda texts: method(texts)[0], answer[0]), (lambda texts: method(texts)[1], answer[1])]
        if count(answer) == len(texts) and count(method(texts[:1])) == 1:
            return [(method, answer)]
    return [(one_by_one, one_by_one(texts))]


def _is_one_score(answer: Any) -> bool:
    if not isinstance(answer := forms.plain(answer), list | np.ndarray):
        return False
    first = np.asarray(forms.plain(answer[0]))
    return first.size == 1 and first.dtype.kind == "f"


def _holds_scores(answer: Any, settings: ModelSettings, *, is_first: bool) -> bool:
    """Zeros and ones may be either scores or flags. They are flags once another method has given scores."""
    answer = forms.plain(answer)
    if forms.scores_of_yes(answer) is not None:
        return True
    if forms.scores_by_name(answer) and (
        is_first or (isinstance(answer, list) and isinstance(answer[0], list))
    ):
        return True
    values = forms.decisions_in(answer)
    if isinstance(values[0], list):
        return forms.are_scores(values) or (is_first and any(isinstance(one, float) for one in values[0]))
    return forms.are_scores(values) or (
        settings.problem_type == REGRESSION and not isinstance(values[0], str)
    )

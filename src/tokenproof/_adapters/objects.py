"""The user's own object: which of its methods gives scores, which decides, and what it calls its classes."""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import nn

from tokenproof._adapters import forms
from tokenproof._adapters.caller import Function
from tokenproof._adapters.probabilities import as_table
from tokenproof._data.examples import Example
from tokenproof._data.labels import has_real_names, label_text
from tokenproof._errors import InputError, first_line, listing
from tokenproof._models.alterations import is_foreign
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.network import core_of
from tokenproof._settings import ModelSettings, ProblemType

_LIBRARIES = ("transformers.", "sentence_transformers.", "setfit.", "sklearn.")
_TRIAL_CHARACTERS = 100


@dataclass
class UsersObject:
    """What is not known at first is filled in as it answers."""

    source: Any
    method: Function
    """It gives scores, in any of the known forms."""
    predict: Function | None = None
    """It gives decisions, which need not be the likeliest classes."""
    names: tuple[str, ...] = ()
    """Of its columns."""
    kind: ProblemType | None = None
    gives_logits: bool = False
    word: str | None = None
    """One that `predict` has given for a class."""
    orders: list[Sequence[str]] = field(default_factory=list)
    """Scores that come by name are put in the first of these that has those names."""
    _keys: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        declared = getattr(self.source, "__name__", None)
        return (
            f"the function {declared}" if isinstance(declared, str) else f"the {type(self.source).__name__}"
        )

    def scores(self, texts: list[Any]) -> Any:
        """A row for each text. An answer in no known form is passed on, for `as_table` to refuse."""
        answer = forms.plain(self.method(texts))
        if rows := forms.scores_by_name(answer):
            self.names = self._keys = self._keys or self._in_order(list(rows[0]))
            if all(row.keys() == {*self._keys} for row in rows):
                answer = [[row[key] for key in self._keys] for row in rows]
        elif (yes := forms.scores_of_yes(answer)) is not None:
            answer, self.kind = yes, MULTI
        if self.gives_logits and self.kind != REGRESSION:
            logits = as_table(answer, len(texts), self.name)
            return softmax(logits, -1) if self.kind == SINGLE else expit(logits)
        return answer

    def table(self, rows: Sequence[Example]) -> np.ndarray:
        return as_table(self.scores([row.as_given for row in rows]), len(rows), self.name)

    def failure(self, error: Exception) -> InputError:
        failure = InputError(f"{self.name} raised {type(error).__name__}: {first_line(error)}.")
        failure.__cause__ = error
        return failure

    def head(self, settings: ModelSettings, outputs: int) -> Head:
        """Its own names stay, in their order. --classes names only those that are numbered or unnamed."""
        given, own = tuple(settings.classes), self.names if len(self.names) == outputs else ()
        if own and (not given or _are_same(own, given)):
            labels = own
        elif has_real_names(own) and not all(map(_is_number, own)):
            raise InputError(
                f"The classes of {self.name} are {listing(own)}, and --classes would rename them by "
                "position. Drop it, or give those names."
            )
        else:
            labels = given or Head.unnamed(outputs, None).labels
        if len({label.casefold() for label in labels}) < len(labels):
            raise InputError(
                f"The classes {listing(labels)} repeat a name. Give --classes one name for each."
            )
        kind = settings.problem_type or self.kind
        if outputs == 1 and not (given or own or kind):
            raise InputError(
                f"{self.name} returned one number for each text, in place of a row of class probabilities. "
                "If it is the probability of one label, name that label in --classes; if it is a raw score, "
                f"pass --problem-type {REGRESSION}."
            )
        return Head.with_labels(labels, kind or (MULTI if len(labels) == 1 else SINGLE))

    def _in_order(self, keys: list[str]) -> tuple[str, ...]:
        orders = [*self.orders, Head.unnamed(len(keys), None).labels, keys]
        order = [name.casefold() for name in next(order for order in orders if _are_same(order, keys))]
        return tuple(sorted(keys, key=lambda key: order.index(key.casefold())))


def is_a(thing: Any, class_name: str) -> bool:
    """Without importing the library that the class belongs to."""
    return any(base.__name__ == class_name for base in type(thing).__mro__)


def holds_network(source: Any) -> bool:
    network = core_of(getattr(source, "model", None)) or core_of(source)
    return network is not None and getattr(source, "tokenizer", None) is not None


def is_stock(thing: Any) -> bool:
    """Whether all of its code is that of a library, which treats every text alike."""
    is_patched = any(callable(value) and hasattr(type(thing), name) for name, value in vars(thing).items())
    return type(thing).__module__.startswith(_LIBRARIES) and not is_patched


def object_in(
    source: Any, tokenizer: Any, settings: ModelSettings, rows: Sequence[Example], *, quiet: bool = False
) -> UsersObject | None:
    """None for a name, or a network that takes token ids. `quiet`: what it prints goes to standard error."""
    if not _takes_texts(source, tokenizer):
        return None

    def guarded(method: Function) -> Function:
        def call(texts: list[Any]) -> Any:
            with (
                redirect_stdout(sys.stderr) if quiet else nullcontext(),
                torch.no_grad() if isinstance(source, nn.Module) else nullcontext(),
            ):
                return method(texts)

        return call

    known = next((make(source, settings) for name, make in _KNOWN.items() if is_a(source, name)), None)
    if known:
        found = replace(known, method=guarded(known.method), predict=known.predict and guarded(known.predict))
    else:
        methods = {name: guarded(method) for name, method in _methods_of(source).items()}
        found = _by_trial(source, methods, settings, _trial_texts(rows))
    found.orders += [settings.classes]
    found.names = found.names or _declared_names(getattr(source, "__self__", source))
    return found


def _takes_texts(source: Any, tokenizer: Any) -> bool:
    if any(is_a(source, name) for name in _KNOWN):
        return True
    if is_a(source, "Pipeline") and holds_network(source):  # for another task than classifying
        return False
    if not isinstance(source, nn.Module):
        return bool(_methods_of(source)) or holds_network(source) or hasattr(source, "decision_function")
    methods, is_complete = _methods_of(source), tokenizer is None or holds_network(source)
    has_forward_for_texts = is_foreign(source) and not takes_ids(source)
    return "predict_proba" in methods or (is_complete and ("predict" in methods or has_forward_for_texts))


def takes_ids(module: nn.Module) -> bool:
    """By name, or among any keywords."""
    parameters = inspect.signature(module.forward).parameters
    return "input_ids" in parameters or all(one.kind >= one.VAR_POSITIONAL for one in parameters.values())


def _methods_of(source: Any) -> dict[str, Function]:
    methods = {name: getattr(source, name, None) for name in ("predict_proba", "predict")}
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
    kind = type(source).__name__
    if hasattr(source, "decision_function") and "predict_proba" not in methods:
        raise InputError(
            f"The {kind} has no predict_proba. Calibrate it, as with CalibratedClassifierCV, or pass a "
            "function that applies a softmax to its decision_function."
        )
    # A call may cost, so where there is no choice the first one is left to be counted.
    first = next(iter(methods), None)
    is_settled = (first == "predict_proba" or [*methods] == ["__call__"]) and not holds_network(source)
    scores = methods.pop(str(first)) if is_settled else None
    predict, decision, fault = None, None, "It has no predict_proba or predict, and cannot be called"
    for name, given in methods.items():
        try:
            for method, answer in _tried(given, texts):
                if name == "predict_proba" or _holds_scores(answer, settings):
                    scores = scores or method
                elif predict is None:
                    decision, predict = forms.decisions_in(answer)[0], method
                    fault = f"Its {name} returns {listing([decision])}"
        except Exception as error:  # the user's code may raise anything
            fault = fault if predict else f"Its {name} raised {type(error).__name__}: {first_line(error)}"
    if scores is None:
        inside = ", or (model, tokenizer) for the network alone" if holds_network(source) else ""
        raise InputError(
            f"The {kind} gives no probability for each class. {fault}. Pass a function from a list of "
            f"texts to a row of probabilities for each{inside}."
        )
    is_multi_label = isinstance(decision, list) and len(decision) != 1
    word = decision if isinstance(decision, str) else None
    return UsersObject(source, scores, predict, kind=MULTI if is_multi_label else None, word=word)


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


def _holds_scores(answer: Any, settings: ModelSettings) -> bool:
    answer = forms.plain(answer)
    if forms.scores_by_name(answer) or forms.scores_of_yes(answer) is not None:
        return True
    values = forms.decisions_in(answer)
    is_numeric = not any(isinstance(value, str) for value in values)
    return forms.are_scores(values) or (is_numeric and settings.problem_type == REGRESSION)


def _declared_names(holder: Any) -> tuple[str, ...]:
    """`classes_` gives the columns' order. Where it holds numbers, `labels` may say what they stand for."""

    def names(found: Any) -> tuple[str, ...]:
        is_flat = isinstance(found, list | tuple | np.ndarray) and all(map(np.isscalar, found))
        return tuple(map(label_text, found)) if is_flat else ()

    labels = names(getattr(holder, "labels", None))
    classes = names(getattr(getattr(holder, "model_head", holder), "classes_", None))
    if labels and all(name.isdecimal() and int(name) < len(labels) for name in classes):
        return tuple(labels[int(name)] for name in classes) or labels
    return labels if len(labels) == len(classes) and all(map(_is_number, classes)) else classes or labels


def _is_number(name: str) -> bool:
    return name.removeprefix("-").isdecimal() or name in ("False", "True")


def _are_same(names: Sequence[str], others: Sequence[str]) -> bool:
    return sorted(map(str.casefold, names)) == sorted(map(str.casefold, others))


def _text_pipeline(pipeline: Any, settings: ModelSettings) -> UsersObject:
    def call(texts: list[Any], **options: Any) -> Any:
        if isinstance(texts[0], list):  # chats, which a pipeline does not lay out
            texts = pipeline.tokenizer.apply_chat_template(texts, tokenize=False)
            options["add_special_tokens"] = False
        inputs = [{"text": one[0], "text_pair": one[1]} if isinstance(one, tuple) else one for one in texts]
        return pipeline(inputs, **options)

    def top(texts: list[Any]) -> list[Any]:
        return [one[0] if isinstance(one, list) else one for one in call(texts)]

    # A pipeline keeps the arguments that it was built with only here.
    is_raw = getattr(pipeline._postprocess_params.get("function_to_apply"), "value", None) == "none"
    predict = None if is_stock(pipeline) else top
    return UsersObject(pipeline, partial(call, top_k=None), predict, kind=REGRESSION if is_raw else None)


def _zero_shot_pipeline(pipeline: Any, settings: ModelSettings) -> UsersObject:
    given = pipeline._preprocess_params | pipeline._postprocess_params
    labels = tuple(settings.classes or given.get("candidate_labels", ()))
    if not labels:
        raise InputError(
            "The zero-shot pipeline has no labels. Pass classes=[...], or build it with "
            "candidate_labels=[...]."
        )
    independent = len(labels) == 1 or given.get("multi_label", False) or settings.problem_type == MULTI
    call = partial(pipeline, candidate_labels=list(labels), multi_label=independent)
    return UsersObject(pipeline, call, names=labels, kind=MULTI if independent else SINGLE, orders=[labels])


def _cross_encoder(model: Any, settings: ModelSettings) -> UsersObject:
    def call(texts: list[Any]) -> Any:
        if not all(isinstance(one, tuple) for one in texts):
            raise TypeError("it takes pairs, and was given one text")
        return model.predict(texts, show_progress_bar=False)

    labels = Head.of(core_of(model).config).labels
    head = (
        Head.with_labels(labels, None)
        if len(labels) == model.num_labels
        else Head.unnamed(model.num_labels, None)
    )
    if isinstance(model.activation_fn, nn.Sigmoid):
        return UsersObject(model, call, names=head.labels, kind=MULTI)
    gives_logits = not isinstance(model.activation_fn, nn.Softmax)
    return UsersObject(
        model, call, names=head.labels, kind=settings.problem_type or head.kind, gives_logits=gives_logits
    )


_KNOWN: dict[str, Callable[[Any, ModelSettings], UsersObject]] = {
    "TextClassificationPipeline": _text_pipeline,
    "ZeroShotClassificationPipeline": _zero_shot_pipeline,
    "CrossEncoder": _cross_encoder,
}
"""Those that need arguments to give a score for every class."""

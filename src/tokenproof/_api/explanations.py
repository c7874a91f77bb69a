"""From examples to explanations, a window of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from tokenproof._api.statements import as_statement, method_for_statements
from tokenproof._attribution.options import COMPLETENESS_TOLERANCE, Options, Scored
from tokenproof._attribution.settings import SELF
from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.options import InMemory, live, name_of_object
from tokenproof._base.progress import Advance, note, part_of, stage, unheard
from tokenproof._data.examples import Example, Examples
from tokenproof._explainers.outside import scores_from
from tokenproof._explainers.stated import LOGGED, STATED, Stated, stated
from tokenproof._explainers.targets import Target
from tokenproof._models.encoded import TextUnit
from tokenproof._models.head import Head, Labels
from tokenproof._models.model import Model, attestation, fingerprint, warn_of_truncation
from tokenproof._probing.coalitions import SAMPLED, CallBudget
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, without_words
from tokenproof._probing.measurements import chunks_of
from tokenproof._probing.methods import (
    default_method,
    explaining_work,
    needs_only_answers,
    options_of,
    require_support,
)
from tokenproof._probing.record import SAMPLER
from tokenproof._probing.settings import SOURCES, ExplainSettings
from tokenproof._probing.sources import sources_of
from tokenproof._probing.texts import Text
from tokenproof._proofs.figures import Fingerprint
from tokenproof._proofs.proving import Claim, prove, usual_calls
from tokenproof._results.explanation import Explanation, Span
from tokenproof._results.features import Feature
from tokenproof._store import Codec, Identity, Scratch, SpotCheck, StaleError, Store, agree, digest_of

# A window's rows are sorted by length together: enough to leave little padding, few enough to stream.
_WINDOW_ROWS = 1024
_WINDOW_WORK = 102_400  # tokens read, which is what a stopped run can lose
_CHARACTERS_PER_TOKEN = 4
_PROVING = 0.8  # of the work, for the progress bar
_MARGIN = 1.1  # on advice that rests on the first texts alone


@dataclass(frozen=True)
class Window:
    """Rows that were explained together. They are kept together, so a resumed run forms the same batches."""

    rows: list[Explanation]
    incomplete: int
    """In how many of them ig did not converge."""
    logits: list[list[float]]
    """Each row's, to tell whether the model still answers alike."""


def explanations_of(
    model: Model, examples: Examples, settings: ExplainSettings, scratch: Scratch
) -> Iterator[Explanation]:
    job = _Job.of(model, examples, settings)
    characters = (sum(map(len, example.segments)) for example in job.sample)
    lengths = (1 + min(count // _CHARACTERS_PER_TOKEN, model.max_length) for count in characters)
    sizes = np.array(list(map(job.work, lengths)))
    windows = chunks_of(sizes.clip(min=_WINDOW_WORK // _WINDOW_ROWS), _WINDOW_WORK + 1)
    if settings.task:  # the statements of a row share the keys and values of its context
        windows = [np.array([*own]) for _, own in groupby(range(len(sizes)), lambda n: job.sample[n].row)]
    # A function keeps its answers instead, and nothing vouches for the code of the user's explainer.
    is_kept = scratch.folder and len(windows) > 1 and model.inside and job.ours not in ([], [LOGGED])
    store, cut, incomplete = job.store_in(scratch) if is_kept else None, set[int](), 0
    unfinished = no_reasons = absent = 0

    with stage(f"Explaining with {job.method}") as advance:
        for number, indices in enumerate(windows):
            share = sizes[indices].sum() / sizes.sum()
            if store and (window := store.get([str(number)]).get(str(number))):
                if number == 0 and model.by_tokens:
                    job.model = model.by_tokens.in_bf16(window.rows[0].precision == "bf16")
                job.confirm(window, indices)
                advance(share)
                if number == 0:
                    warn("Going on from the rows of a run that was stopped.")
            else:
                # A proof must hold for the user's own pipeline, which does not round.
                may_round = settings.precision == "auto" and not (settings.prove or job.is_stated)
                if number == 0 and may_round and job.ours:
                    job.model = job.read(indices).in_fastest_precision(job.ours, len(job.sample)).model
                window = job.explain(indices, part_of(advance, share), settings.prove)
                if store:
                    store.keep({str(number): window})
            cut.update(row.row for row in window.rows if row.truncated)
            incomplete += window.incomplete
            unfinished += sum(row.proof.reason == "out-of-calls" for row in window.rows if row.proof)
            replied = [row for row in window.rows if row.reply is not None]
            no_reasons += sum(not (row.absent or any(one.score for one in row.features)) for row in replied)
            absent += sum(len(row.absent or ()) for row in replied)
            yield from window.rows

    warn_of_truncation(model, len(cut), len({target.row for target in job.sample}), examples.source)
    if no_reasons:
        warn(f"The model gave no reasons for {no_reasons:,} of {len(job.sample):,} texts.")
    if absent:
        warn(f"Of the words and phrases that the model named, the texts lack {absent:,}.")
    if unfinished:
        warn(f"{unfinished:,} of {len(job.sample):,} proofs ran out of calls. Raise {flag.max_calls}.")
    if incomplete:
        refine = "" if settings.tolerance else f"pass {flag.tolerance}, "
        warn(
            f"In {incomplete} of {len(job.sample)} rows, ig's scores miss the change that they should sum to "
            f"by more than {100 * job.tolerance:g}%. Raise {flag.steps}, {refine}or try another "
            f"{flag.baseline} or {flag.method}."
        )


@dataclass
class _Job:
    model: Model
    settings: ExplainSettings
    options: Options
    sample: Sequence[Example]
    classes: np.ndarray | None
    method: str
    ours: list[str]
    """The method, unless it is the user's own explainer."""
    reserved: np.ndarray
    """For each row, the most calls that explaining it takes, if they are counted."""
    spot_check: SpotCheck = field(default_factory=SpotCheck)

    @classmethod
    def of(cls, model: Model, examples: Examples, settings: ExplainSettings) -> "_Job":
        options = options_of(model, settings)
        named = method_for_statements(model, examples, settings)
        method = _stated_method(settings) or named or default_method(model, options)
        ours = [] if isinstance(method, InMemory) else [method]
        for name in {*ours} - {SOURCES, LOGGED}:
            require_support(model, name, options)
        labels = model.head.read_labels(examples) if settings.target == "label" else None
        sample = (labels.examples if labels else examples).sample(settings.limit, settings.seed)
        classes = _explained_classes(model.head, sample, labels, settings.target)
        name = method if ours else name_of_object(live(method))
        options, reserved = _within_calls(model, sample, ours, options, settings)
        return cls(model, settings, options, sample, classes, name, ours, reserved)

    def work(self, length: int) -> float:
        """For a row of so many tokens."""
        return explaining_work(
            [length], self.ours, self.options
        ) + self.settings.prove * length * usual_calls(length)

    @property
    def is_stated(self) -> bool:
        return any(name in STATED for name in self.ours)

    @property
    def tolerance(self) -> float:
        return self.settings.tolerance or COMPLETENESS_TOLERANCE

    def read(self, indices: np.ndarray) -> Corpus:
        rows = self.model.encode([self.sample[i] for i in indices])
        classes = None if self.classes is None else self.classes[indices]
        return Corpus(self.model, self.options, rows, explained=classes, unit=self.settings.scored_unit)

    def explain(self, indices: np.ndarray, advance: Advance = unheard, proves: bool = False) -> Window:
        corpus, scoring = self.read(indices), part_of(advance, 1 - _PROVING * proves)
        reasons: list[Stated] = []
        if self.is_stated:
            scored, reasons = self._by_reasons(corpus, scoring)
        elif self.ours == [SOURCES]:
            scored = sources_of(corpus, scoring)
        else:
            scored = corpus.scored(self.ours, scoring) if self.ours else self._by_explainer(corpus, scoring)
        rows = list(map(self._explanation, corpus.texts, scored))
        for n, one in enumerate(reasons):
            rows[n] = replace(rows[n], reply=one.reply, absent=tuple(one.absent))
        if proves:
            caller, later = self.model.caller, self.reserved[indices[-1] + 1 :].sum()
            spare = caller.most_calls - caller.committed - later if caller else math.inf
            claims = list(map(self._claim, corpus.texts, scored, rows))
            proofs = prove(self.model, claims, spare, part_of(advance, _PROVING))
            rows = [
                replace(row, proof=proof, model=self._fingerprint)
                for row, proof in zip(rows, proofs, strict=True)
            ]
        return Window(
            rows=rows,
            incomplete=sum(result.is_incomplete(self.tolerance) for result in scored),
            logits=[result.logits.tolist() for result in scored],
        )

    def _claim(self, text: Text, scored: Scored, row: Explanation) -> Claim:
        """With the scores that the user is shown."""
        shown = {(one.segment, one.start): one.score for one in row.features}
        scores = np.array([shown.get((unit.segment, unit.start), np.nan) for unit in text.units])
        is_for_the_answer = np.array_equal(
            scored.classes, self.model.head.answer_classes(scored.logits[None])[0]
        )
        return Claim(text, scored.logits, scores if is_for_the_answer else None, self.is_stated)

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        stated = attestation(self.model, fingerprint(self.model))
        return Fingerprint(
            name=self.model.name, sha256=stated["model_sha256"], covers=stated["model_sha256_covers"]
        )

    def _by_explainer(self, corpus: Corpus, advance: Advance) -> list[Scored]:
        """Each piece of a word gets the word's score, which is NaN if the explainer gave it none."""
        answers, texts = corpus.scored([]), corpus.texts
        targets = [
            Target.of(corpus.head, t, a.classes, a.logits) for t, a in zip(texts, answers, strict=True)
        ]
        by_word = scores_from(self.method, live(self.settings.method), texts, targets, advance)
        return self._with_scores(answers, texts, by_word)

    def _by_reasons(self, corpus: Corpus, advance: Advance) -> tuple[list[Scored], list[Stated]]:
        """A row for which none were logged gets no scores."""
        answers = corpus.scored([])
        logits = np.stack([answer.logits for answer in answers])
        reasons = stated(self.method, self.model, corpus.texts, logits, advance)
        return self._with_scores(answers, corpus.texts, [one.scores for one in reasons]), reasons

    def _with_scores(
        self, answers: Sequence[Scored], texts: Sequence[Text], by_word: Sequence[np.ndarray]
    ) -> list[Scored]:
        return [
            replace(answer, scores={self.method: text.by_token(scores)})
            for answer, text, scores in zip(answers, texts, by_word, strict=True)
        ]

    def _explanation(self, text: Text, scored: Scored) -> Explanation:
        head, example, method = self.model.head, text.example, self.method
        is_from_outside = not self.ours or needs_only_answers(method) or method in (SOURCES, *STATED)
        is_averaged = self.settings.pool == "mean" or is_from_outside
        explained = head.log_odds if self.settings.log_odds or is_from_outside else head.logit
        scores, errors = scored.scores[method].tolist(), scored.errors.get(method)

        def feature(unit: TextUnit) -> Feature:
            total = sum(scores[token] for token in unit.tokens)
            word = example.segments[unit.segment][unit.start : unit.end]
            score = total / len(unit.tokens) if is_averaged else total
            error = None if errors is None else float(errors[unit.tokens[0]])
            measured = None if scored.measured is None else bool(scored.measured[unit.tokens[0]])
            return Feature(word, unit.start, unit.end, score, unit.segment, error, measured)

        span, is_integrated = example.span, "completeness_error" in scored.diagnostics
        caller = self.model.caller
        has_output = head.has_confidence and not scored.classes[len(head.labels) :].any()  # for no answer
        is_bound = caller and caller.is_bound(without_words(text, ()))
        row = Explanation(
            row=example.row,
            id=example.id,
            text=example.text,
            pair=example.pair,
            span=span and Span(span.start, span.end, example.text[span.start : span.end]),
            method=method,
            prediction=head.answer(scored.logits),
            probability=head.answer_probability(scored.logits),
            labels=head.labels_on(scored.logits),
            target=head.describe_classes(scored.classes),
            output=float(explained(scored.logits, scored.classes)) if has_output else None,
            bound=True if is_bound else None,
            jitter=round(head.jitter, 2) or None,
            measure=None if head.measure == "log-odds" else head.measure,
            truncated=text.truncated,
            precision=self.model.precision,
            features=tuple(one for one in map(feature, text.units) if not math.isnan(one.score)),
            completeness_error=scored.diagnostics.get("completeness_error"),
            steps=int(scored.diagnostics["steps"]) if is_integrated else None,
            baseline=self.options.baseline if is_integrated else None,
        )
        return as_statement(row, example, self.model) if example.asked else row

    def store_in(self, scratch: Scratch) -> Store[Window]:
        inputs = {
            "the rows": digest_of(
                [(row.row, row.asked or row.content, row.label, row.id) for row in self.sample]
            ),
            "the way of sampling": SAMPLER if self.method in SAMPLED else None,
        }
        deciding = self.settings.deciding() | {"baseline": self.options.baseline}
        identity = Identity.of_run(fingerprint(self.model), inputs, deciding)
        store = scratch.store("windows", identity, Codec.of(Window))
        if store.differences():
            warn(
                f"A stopped run with other rows, options or weights had the same {flag.out}. It is discarded."
            )
            store.start_afresh()
        return store

    def confirm(self, stored: Window, indices: np.ndarray) -> None:
        """Every answer is asked for again, and a few rows are explained again."""
        precision, check = self.model.precision, self.spot_check
        logits = self.read(indices).predict(list(map(Probe.intact, range(len(indices)))))
        for now, earlier in zip(logits.tolist(), stored.logits, strict=False):
            if not agree(now, earlier, precision, least_size=1):
                raise StaleError
        places = [place for place in range(len(indices)) if check.picks(["any row"])]
        for place, row in zip(places, self.explain(indices[places]).rows, strict=True):
            now, earlier = ([feature.score for feature in own.features] for own in (row, stored.rows[place]))
            if not agree(now, earlier, precision):
                raise StaleError


def _stated_method(settings: ExplainSettings) -> str | None:
    if settings.reasons_column is not None and settings.method:
        raise InputError(f"{flag.reasons_column} takes the place of a {flag.method}. Drop one of them.")
    if settings.reasons_column is None and settings.method != SELF:
        return None
    if settings.target != "predicted":
        raise InputError(f"A model gives reasons only for its own answer. Drop {flag.target}.")
    return SELF if settings.method else LOGGED


def _within_calls(
    model: Model, sample: Sequence[Example], methods: list[str], options: Options, settings: ExplainSettings
) -> tuple[Options, np.ndarray]:
    """Options under which the run cannot pass --max-calls, and each row's calls. Proofs get what is left.

    The cost is stated before it is paid.
    """
    if (caller := model.caller) is None or not sample:
        return options, np.zeros(len(sample))
    distinct = list({example.content: example for example in sample}.values())
    method, words = methods[0] if methods else "your explainer", list[int]()
    for start in range(0, len(distinct), _WINDOW_ROWS):  # a file may be far too long, and need not be read
        rows = model.encode(distinct[start : start + _WINDOW_ROWS])
        words += (len(Text.of(row, settings.scored_unit).units) for row in rows)
        other_calls = caller.calls_per_answer - 1 + (SELF in methods)
        budget = CallBudget(caller, methods, options.samples, np.array(words), other_calls=other_calls)
        if (covered := budget.covers(least := budget.readings(0))) < len(words):
            needed = int(_MARGIN * budget.needed(least, len(distinct)))
            raise InputError(
                f"{flag(max_calls=caller.most_calls)} covers {covered:,} of the {len(distinct):,} texts "
                f"under {method}. Pass about {needed:,} or more, or a {flag.limit}."
            )
    proving = settings.prove * np.array(list(map(usual_calls, words))) * caller.calls_per_answer
    effort = replace(budget, other_calls=budget.other_calls + proving).effort_for(len(distinct))
    planned, in_full = (int(budget.totals(budget.readings(one))[-1]) for one in (effort, 1))
    if effort < 1:
        note(
            f"To stay within {flag(max_calls=caller.most_calls)}, {method} may stop before a text's "
            f"scores are settled: see each one's error. It would take up to {in_full:,} calls."
        )
    if len(distinct) > 1 or caller.is_billed:
        usual = f" With proofs, {planned + int(proving.sum() * caller.repeats):,} would be usual."
        note(caller.plan() + usual if settings.prove else caller.plan(planned))
    costs = ((budget.readings(effort) + budget.other_calls) * caller.repeats).tolist()
    unpaid = dict(zip((example.content for example in distinct), costs, strict=True))
    return replace(options, effort=effort), np.array([unpaid.pop(row.content, 0) for row in sample])


def _explained_classes(
    head: Head, rows: Sequence[Example], labels: Labels | None, target: str
) -> np.ndarray | None:
    """Per row. None leaves it to the prediction."""
    if target == "predicted":
        return None
    if labels:
        return head.gold_classes(labels.of(rows))
    if (classes := head.classes_named(target)) is None:
        raise InputError(
            f"The model has no class {target!r}. Pass {flag.target} with predicted, label, "
            f"or one of its labels: {listing(head.labels)}."
        )
    return np.tile(classes, (len(rows), 1))

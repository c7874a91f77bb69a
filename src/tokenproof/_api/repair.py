"""`repair`: train a fault out of a model, and prove on held-out rows that it is gone."""

import os
from collections.abc import Sequence
from typing import Any, Unpack

from tokenproof._api.audit import methods_to_audit, with_named_synonyms
from tokenproof._api.keywords import RepairKeywords
from tokenproof._api.running import running
from tokenproof._api.signatures import takes
from tokenproof._attribution.methods import default_method
from tokenproof._attribution.scoring import options_for
from tokenproof._audit.workload import Workload
from tokenproof._data.examples import LABELLED, read_examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._data.sources import DataSource
from tokenproof._errors import InputError, warn
from tokenproof._models.classifier import Classifier
from tokenproof._models.confusion import balanced_accuracy, warn_if_misordered
from tokenproof._models.provenance import record_repair
from tokenproof._models.sources import ModelSource, copy_for_training, open_to_measure
from tokenproof._perturb.stability import AttackParts
from tokenproof._probing.corpus import Corpus
from tokenproof._progress import expect, followed_by
from tokenproof._repair import checks, remove
from tokenproof._repair.audits import audit_settings
from tokenproof._repair.figures import RepairFigures, RepairKind
from tokenproof._repair.from_audit import repair_for
from tokenproof._repair.kinds import Align, Harden, Remove, Repair, Swap
from tokenproof._repair.trainer import retrain
from tokenproof._repair.training_rows import RepairLoss
from tokenproof._results.output import REPAIRED
from tokenproof._results.runs import AuditResult, RepairResult, Training
from tokenproof._results.stored import load_audit
from tokenproof._settings import FROM_TEXTS, RepairSettings
from tokenproof._shortcuts.terms import SwapList
from tokenproof._statistics.bootstrap import change
from tokenproof._training import recipes
from tokenproof._training.objective import ExplanationLoss

_READINGS_TO_PROVE = 3


@takes(RepairSettings)
def repair(
    model: ModelSource,
    data: DataSource,
    *,
    eval: DataSource,
    from_audit: str | os.PathLike[str] | AuditResult | None = None,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[RepairKeywords],
) -> RepairResult:
    """Train on `data` for one of `remove`, `swap`, `align` and `harden`, then test on `eval` whether it held.

    `from_audit` chooses the repair that an audit's findings call for.
    A live model is copied; the trained one is the result's `model`. With no `out`, nothing is written.
    """
    settings = RepairSettings.parse(with_named_synonyms(options))
    if from_audit is not None:
        settings = _as_found(settings, load_audit(from_audit, "--from-audit"))
    settings = settings.with_defaults(log_odds=True)
    kind, parts = _kind(settings), AttackParts.of(settings, options.get("synonyms"))
    inputs: dict[str, Any] = {"model": model, "data": data, "eval": eval, "synonyms": settings.synonyms}
    with running(out, overwrite, progress, REPAIRED, **inputs) as run:
        examples = read_examples(data, settings, LABELLED, for_training=True)
        held_out = read_examples(eval, settings, LABELLED)
        if from_audit is None:
            settings = with_phrases_in(examples.rows + held_out.rows, settings)
        swap_list = SwapList.of(settings.swap) if from_audit is None else SwapList(settings.swap)
        original = open_to_measure(model, tokenizer, settings)
        if kind != "swap":
            asked = settings.method or ([] if kind == "align" else [default_method(original.network)])
            settings = settings.updated(method=methods_to_audit(original, asked, settings))
        terms = swap_list.read_by(original)
        reading = options_for(original, settings)
        corpus = Corpus.read(original, examples, reading, settings.limit, settings.seed)
        before = Corpus.read(original, held_out, reading, settings.eval_limit, settings.seed)
        corpus = _apart_from(before, corpus)
        for rows in (corpus, before):
            rows.warn_of_truncation()
        chosen = _repair(kind, settings, terms, parts, original)
        remove.require_words(settings.remove, corpus, before, settings.seed)
        head, old_logits = original.network.head, before.logits("Predicting")
        warn_if_misordered(head, old_logits, before.labels)
        trainee = copy_for_training(original, settings)

        training_rows, counterfactuals = chosen.training_rows(corpus)
        settings = settings.with_defaults(weight=chosen.weight, lr=chosen.lr)
        settings = recipes.with_retraining_defaults(settings, len(training_rows))
        bf16 = recipes.trains_in_bf16(settings, trainee.network)
        loss = RepairLoss(
            penalty=chosen.penalty,
            anchored=chosen.keeps_answers,
            methods=settings.method,
            weight=settings.weight or 0,
            options=reading,
            bf16=bf16,
        )
        record_repair(
            trainee.network.core.config, repair=kind, methods=settings.method, words=settings.remove or terms
        )
        proving = _proving_work(before, settings, len(terms))
        with followed_by(proving):
            steps = retrain(trainee.network, training_rows, loss, settings, run.checkpoints)
        expect(proving)

        after = before.read_by(trainee)
        new_logits = after.logits("Proof: accuracy")
        balanced, chance = balanced_accuracy(head, new_logits, after.labels) or (None, None)
        figures = RepairFigures(
            repair=kind,
            rows=len(before.rows),
            accuracy=change(before.correct(old_logits), after.correct(new_logits), settings.seed),
            balanced_accuracy=balanced,
            chance=chance,
        )
        proof = checks.judged(chosen.tested(figures, before, after))
        return run.store(
            RepairResult(
                **run.record(
                    settings,
                    trainee,
                    {"data": examples, "eval": held_out},
                    training_precision="bf16" if bf16 else "fp32",
                ),
                **dict(proof),
                labels=list(trainee.network.head.labels),
                training=Training(rows=len(training_rows), steps=steps),
                model=trainee.network.model,
                tokenizer=trainee.tokenizer,
                counterfactuals=counterfactuals,
            )
        )


def _as_found(settings: RepairSettings, audit: AuditResult) -> RepairSettings:
    if settings.remove or settings.swap or settings.align or settings.harden:
        raise InputError("--from-audit chooses the repair. Drop it, or drop the repair that you named.")
    found = repair_for(audit, audit.gates)
    return settings.updated(**found | ({"method": settings.method} if settings.method else {}))


def _kind(settings: RepairSettings) -> RepairKind:
    """With everything else that can be refused before a file or a model is read."""
    asked: dict[RepairKind, object] = {
        "remove": settings.remove,
        "swap": settings.swap,
        "align": settings.align,
        "harden": settings.harden,
    }
    kinds = [kind for kind, value in asked.items() if value]
    if len(kinds) != 1:
        raise InputError(
            "Choose one repair: --remove with words, --swap, --align or --harden. Run several in turn."
        )
    if settings.swap and settings.method:
        raise InputError("--swap trains the answers, and no explanation. Drop --method.")
    if settings.method:
        ExplanationLoss(settings.method)
    if settings.harden and settings.synonyms == FROM_TEXTS:
        raise InputError("--harden needs real synonyms. Pass --synonyms with mlm, counter-fitted or a file.")
    if settings.harden and len(settings.method) > 1:
        raise InputError("--harden trains one method at a time. Pass a single --method.")
    return kinds[0]


def _repair(
    kind: RepairKind, settings: RepairSettings, terms: Sequence[str], parts: AttackParts, model: Classifier
) -> Repair:
    match kind:
        case "remove":
            return Remove(settings)
        case "swap":
            return Swap(settings, terms)
        case "align":
            return Align(settings)
        case "harden":
            return Harden(settings, parts.attack(model))


def _apart_from(held_out: Corpus, corpus: Corpus) -> Corpus:
    """A proof on rows that were trained on is no proof."""
    taken = {tuple(row.ids) for row in held_out.rows}
    kept = [i for i, row in enumerate(corpus.rows) if tuple(row.ids) not in taken]
    if not kept:
        raise InputError(
            f"Every row of {corpus.source} is also an evaluation row. Pass --eval with other rows."
        )
    if len(kept) < len(corpus.rows):
        warn(
            f"Some rows of {corpus.source} ({len(corpus.rows) - len(kept):,}) are evaluation rows too, "
            "and are not trained on."
        )
    return corpus.sample(kept)


def _proving_work(held_out: Corpus, settings: RepairSettings, terms: int) -> float:
    """For both models."""
    workload = Workload.of(held_out.lengths, audit_settings(settings), held_out.options, terms=terms)
    if settings.align or settings.harden:
        return 2 * workload.total
    return 2 * (workload.lists + _READINGS_TO_PROVE * sum(held_out.lengths))

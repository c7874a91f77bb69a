"""`repair`: train a fault out of a model, and prove on held-out rows that it is gone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from tokenproof._api.audit import audit, methods_to_audit
from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._attribution.scoring import options_for
from tokenproof._audit.settings import AuditSettings
from tokenproof._base.errors import InputError, warn
from tokenproof._base.options import live
from tokenproof._data.examples import LABELLED, Example, Examples, read_examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._data.sources import DataSource
from tokenproof._models.confusion import balanced_accuracy, warn_if_misordered
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.provenance import record_repair
from tokenproof._models.networks.sources import copy_for_training, open_to_measure
from tokenproof._models.opening import network_of
from tokenproof._perturb.settings import FROM_TEXTS
from tokenproof._perturb.stability import AttackParts
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import default_trained_method
from tokenproof._repair import checks, remove
from tokenproof._repair.audits import audit_settings
from tokenproof._repair.figures import Audits, RepairFigures, RepairKind, RetestedGate
from tokenproof._repair.from_audit import EarlierAudit, as_called_for
from tokenproof._repair.kinds import Align, Harden, Remove, Repair, Swap
from tokenproof._repair.settings import RepairCall, RepairSettings
from tokenproof._repair.trainer import retrain
from tokenproof._repair.training_rows import RepairLoss
from tokenproof._results.runs import AuditResult, RepairResult, Training
from tokenproof._results.stored import load_audit
from tokenproof._shortcuts.spellings import spellings_of_entries, spellings_of_list
from tokenproof._shortcuts.terms import SwapList
from tokenproof._statistics.bootstrap import change
from tokenproof._training import recipes
from tokenproof._training.objective import ExplanationLoss


@public(RepairCall)
def repair(settings: RepairCall) -> RepairResult:
    """Train on `data` for one of `remove`, `swap`, `align` and `harden`, then test on `eval` whether it held.

    `from_audit` chooses the repair that an audit's findings call for, and holds it to that audit's gates.
    A live model is copied; the trained one is the result's `model`. With no `out`, nothing is written.
    """
    stored = None if settings.from_audit is None else load_audit(settings.from_audit, "--from-audit")
    earlier = EarlierAudit(stored, stored.gates, stored.given_settings) if stored else None
    if earlier:
        settings = as_called_for(settings, earlier)
    settings = settings.with_defaults(log_odds=True)
    kind, parts = _kind(settings), AttackParts.of(settings, live(settings.synonyms))
    with running(settings, "repair") as run:
        examples = read_examples(settings.data, settings, LABELLED, for_training=True)
        held_out = read_examples(settings.eval, settings, LABELLED)
        if settings.from_audit is None:
            settings = with_phrases_in(examples.rows + held_out.rows, settings)
        swap_list = SwapList.of(settings.swap) if settings.from_audit is None else SwapList(settings.swap)
        original = open_to_measure(
            network_of(settings.model, settings.tokenizer, settings, examples.rows),
            settings.tokenizer,
            settings,
        )
        if kind != "swap":
            asked = settings.method or (
                [] if kind == "align" else [default_trained_method(original, settings)]
            )
            settings = settings.updated(method=methods_to_audit(original, asked, settings))
        terms = swap_list.read_by(original)
        reading = options_for(original, settings)
        corpus = Corpus.read(original, examples, reading, settings.limit, settings.seed)
        before = Corpus.read(original, held_out, reading, settings.eval_limit, settings.seed)
        corpus = _apart_from(before, corpus)
        for rows in (corpus, before):
            rows.warn_of_truncation()
        chosen = _repair(kind, settings, terms, parts, original, examples.rows + held_out.rows)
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
        audited_rows = _untrained(held_out, corpus)
        auditing = audit_settings(settings, original, audited_rows, earlier)
        # Before the training, which would be lost if the audit refused one of its options.
        old_audit = _audit_of(original, audited_rows, auditing, settings.quiet, reuse=stored)
        steps = retrain(trainee.network, training_rows, loss, settings, run.checkpoints)

        after = before.read_by(trainee)
        new_audit = _audit_of(trainee, audited_rows, auditing, settings.quiet)
        new_logits = after.logits("Proof: accuracy")
        balanced, chance = balanced_accuracy(head, new_logits, after.labels) or (None, None)
        figures = RepairFigures(
            repair=kind,
            rows=len(before.rows),
            accuracy=change(before.correct(old_logits), after.correct(new_logits), settings.seed),
            balanced_accuracy=balanced,
            chance=chance,
            audits=Audits(before=old_audit, after=new_audit),
            aligned=settings.method if settings.align else [],
            gates=[
                RetestedGate(before=a, after=b) for a, b in zip(old_audit.gates, new_audit.gates, strict=True)
            ],
            audit_settings=auditing.model_dump() | _inputs_to_repeat(earlier),
        )
        proof = checks.judged(chosen.tested(figures, before, after), earlier)
        return run.publish(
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


def _audit_of(
    model: Classifier,
    rows: Examples,
    settings: AuditSettings,
    quiet: bool,
    reuse: AuditResult | None = None,
) -> AuditResult:
    pair, options = (model.network.model, model.tokenizer), settings.model_dump()
    data = cast(DataSource, rows)  # rows that were read already are taken too, though users have none
    if reuse is not None:
        with suppress(InputError):  # its probes were of another model, or are gone
            return audit(pair, data, reuse=reuse, quiet=quiet, **options)
    return audit(pair, data, quiet=quiet, **options)


def _inputs_to_repeat(earlier: EarlierAudit | None) -> dict[str, Any]:
    """The proof goes without them, since a repair is meant to differ. The next audit is told of them."""
    return {name: earlier.settings.get(name) for name in ("reference", "since")} if earlier else {}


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
    kind: RepairKind,
    settings: RepairSettings,
    terms: Sequence[str],
    parts: AttackParts,
    model: Classifier,
    rows: Sequence[Example],
) -> Repair:
    """Words are trained in every spelling that the rows hold, since an audit tests each."""
    match kind:
        case "remove":
            return Remove(settings, [*chain(*spellings_of_entries(settings.remove, rows, model).values())])
        case "swap":
            return Swap(settings, spellings_of_list(terms, rows, model))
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


def _untrained(held_out: Examples, trained: Corpus) -> Examples:
    """A gate reads every row that it is given, and not only the sample of --eval-limit."""
    taken = {tuple(row.ids) for row in trained.rows}
    encoded = trained.classifier.encode(held_out.rows)
    return replace(held_out, rows=[row.example for row in encoded if tuple(row.ids) not in taken])

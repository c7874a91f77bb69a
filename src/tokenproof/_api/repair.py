"""`repair`: train a fault out of a model, and prove on held-out rows that it is gone."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tokenproof._api.audit import audited
from tokenproof._api.running import running
from tokenproof._api.signatures import afresh_if_stale, public
from tokenproof._attribution.trials import options_for
from tokenproof._audit.table import FinishedAudit, missing_gates
from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.imported import functions_by_name
from tokenproof._checks.check import Gate
from tokenproof._checks.settings import AuditCall
from tokenproof._data.examples import Examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._models.confusion import balanced_accuracy, warn_if_misordered
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.provenance import record_repair
from tokenproof._models.networks.sources import copy_for_training, open_to_measure
from tokenproof._models.opening import network_of
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import require_support
from tokenproof._repair.kinds import as_called_for, audit_settings, chosen, judged
from tokenproof._repair.proof import Audits, Evidence, RetestedGate
from tokenproof._repair.settings import RepairCall
from tokenproof._repair.trainer import RepairLoss, retrain
from tokenproof._results.audit import AuditResult
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import Training
from tokenproof._results.stored import load_audit
from tokenproof._statistics import change
from tokenproof._training import recipes
from tokenproof._training.objective import ExplanationLoss


@public(RepairCall)
def repair(settings: RepairCall) -> RepairResult:
    """Train on `data` for one of `remove`, `swap`, `align` and `harden`, then test on `eval` whether it held.

    `from_audit` chooses the repair that an audit's findings call for, and holds it to that audit's gates.
    A live model is copied; the trained one is the result's `model`. With no `out`, nothing is written.
    """
    earlier = None if settings.from_audit is None else load_audit(settings.from_audit, flag.from_audit)
    if earlier:
        settings = as_called_for(settings, earlier, earlier.given_settings)
        _require_own_gates(earlier, settings)
    settings = settings.with_defaults(log_odds=True)
    kind = chosen(settings)
    if settings.method:
        ExplanationLoss(settings.method)  # which refuses a method that cannot be trained
    with running(settings) as run:
        examples = read_examples(settings.data, settings, LABELLED, for_training=True)
        held_out = read_examples(settings.eval, settings, LABELLED)
        if earlier is None:
            settings = with_phrases_in(examples.rows + held_out.rows, settings)
        source = network_of(settings.model, settings.tokenizer, settings, examples.rows)
        original = open_to_measure(source, settings.tokenizer, settings)
        options = options_for(original, settings)
        before = Corpus.read(original, held_out, options, settings.eval_limit, settings.seed)
        corpus = _apart_from(before, Corpus.read(original, examples, options, settings.limit, settings.seed))
        corpus.warn_of_truncation()
        before.warn_of_truncation()
        settings = settings.updated(method=settings.method or kind.default_methods(corpus, settings))
        for name in settings.method:
            require_support(original, name, options)
        repair = kind(settings, corpus, before, examples.rows + held_out.rows, earlier)
        old_logits = before.logits("Predicting")
        warn_if_misordered(original.head, old_logits, before.labels)
        trainee = copy_for_training(original, settings)

        rows = repair.training_rows()
        settings = settings.with_defaults(weight=kind.weight, lr=kind.lr)
        settings = recipes.with_retraining_defaults(settings, len(rows))
        bf16 = recipes.trains_in_bf16(settings, trainee.network)
        loss = RepairLoss(
            kind.penalty, kind.keeps_answers, settings.method, settings.weight or 0, options, bf16
        )
        config = trainee.network.core.config
        record_repair(config, repair=kind.name, methods=settings.method, words=repair.words)
        audited_rows = _untrained(held_out, corpus)
        auditing = audit_settings(repair, audited_rows)
        asked = auditing.model_dump() | {"checks": settings.checks, "quiet": settings.quiet}
        # Before the training, which would be lost if the audit refused one of its options.
        old = _audit_of(original, audited_rows, asked | {"reuse": earlier})
        steps = retrain(trainee.network, rows, loss, settings, run.checkpoints)

        after, new = before.read_by(trainee), _audit_of(trainee, audited_rows, asked)
        new_logits = after.logits("Proof: accuracy")
        balanced, chance = balanced_accuracy(original.head, new_logits, after.labels) or (None, None)
        tests, worst_group = repair.test(after)
        # The proof goes without these, since a repair is meant to differ. The next audit is told of them.
        inputs = {name: earlier.settings.get(name) for name in ("reference", "since")} if earlier else {}
        inputs["checks"] = settings.stored()["checks"]
        evidence = Evidence(
            repair=kind.name,
            rows=len(before.rows),
            accuracy=change(before.correct(old_logits), after.correct(new_logits), settings.seed),
            balanced_accuracy=balanced,
            chance=chance,
            worst_group=worst_group,
            audits=Audits(before=old, after=new),
            gates=_retested(old, new),
            audit_settings=auditing.model_dump() | inputs,
        )
        identity = new._measurements.fingerprint if new._measurements else None
        return run.publish(
            RepairResult(
                **run.record_training(
                    settings, trainee, {"data": examples, "eval": held_out}, bf16, identity
                ),
                **dict(judged(evidence, tests, earlier)),
                training=Training(rows=len(rows), steps=steps),
                counterfactuals=repair.counterfactuals,
            )
        )


def _require_own_gates(earlier: FinishedAudit, settings: RepairCall) -> None:
    if missing := missing_gates(earlier.gates, functions_by_name(settings.checks, "check")):
        raise InputError(
            f"That audit has the gate {listing(missing)}, from a check of your own, and the repair is held "
            "to it. Pass that check again, as you did to the audit."
        )


def _retested(old: FinishedAudit, new: FinishedAudit) -> list[RetestedGate]:
    """A user's check may rule on one of the models alone, if only because it fails on that one."""
    before, after = ({gate.name: gate for gate in audit.gates} for audit in (old, new))

    def gate(gates: Mapping[str, Gate], name: str) -> Gate:
        return gates.get(name) or Gate(name=name, closed=True, reason="The check gave no ruling.")

    return [RetestedGate(before=gate(before, name), after=gate(after, name)) for name in before | after]


def _audit_of(model: Classifier, rows: Examples, options: Mapping[str, Any]) -> AuditResult:
    """Rows that were read already are taken as data too, though users have none."""
    live = {"model": (model.network.model, model.tokenizer), "max_length": model.max_length, "data": rows}
    return afresh_if_stale(partial(audited, must_reuse=False), AuditCall.parse({**options, **live}))


def _apart_from(held_out: Corpus, corpus: Corpus) -> Corpus:
    """A proof on rows that were trained on is no proof."""
    taken = {tuple(row.ids) for row in held_out.rows}
    kept = [i for i, row in enumerate(corpus.rows) if tuple(row.ids) not in taken]
    if not kept:
        raise InputError(
            f"Every row of {corpus.source} is also an evaluation row. Pass {flag.eval} with other rows."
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

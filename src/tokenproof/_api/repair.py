"""`repair`: train a fault out of a model, and prove on held-out rows that it is gone."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tokenproof._api.audit import audited
from tokenproof._api.models import opened
from tokenproof._api.running import Running, running
from tokenproof._api.signatures import afresh_if_stale, public
from tokenproof._audit.table import FinishedAudit, missing_gates
from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.imported import functions_by_name
from tokenproof._checks.check import Gate
from tokenproof._checks.settings import AuditCall
from tokenproof._data.examples import Examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._models.confusion import balanced_accuracy, warn_if_misordered
from tokenproof._models.given import Given, estimator_in
from tokenproof._models.model import Model
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import options_of
from tokenproof._repair.kind import Repair
from tokenproof._repair.kinds import as_called_for, audit_settings, chosen, judged, untrained
from tokenproof._repair.learners import Learner, Refitting, RowsOnly, UntrainedError
from tokenproof._repair.proof import Audits, Evidence, RetestedGate
from tokenproof._repair.settings import RepairCall
from tokenproof._results.audit import AuditResult
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import Training
from tokenproof._results.stored import load_audit
from tokenproof._statistics import change
from tokenproof._tasks import require_whole_rows


@public(RepairCall)
def repair(settings: RepairCall) -> RepairResult:
    """Train on `data` for one of `remove`, `swap`, `align` and `harden`, then test on `eval` whether it held.

    `from_audit` chooses the repair that an audit's findings call for, and holds it to that audit's gates.
    A network is copied and retrained, and a scikit-learn estimator is cloned and refitted. That is the
    result's `model`. Any other model gets only `counterfactuals`. With no `out`, nothing is written.
    """
    earlier = None if settings.from_audit is None else load_audit(settings.from_audit, flag.from_audit)
    if earlier:
        settings = as_called_for(settings, earlier, earlier.given_settings)
        _require_own_gates(earlier, settings)
    settings = settings.with_defaults(log_odds=True)
    kind = chosen(settings)
    with running(settings) as run:
        examples = read_examples(settings.data, settings, LABELLED, for_training=True)
        held_out = read_examples(settings.eval, settings, LABELLED)
        if earlier is None:
            settings = with_phrases_in(examples.rows + held_out.rows, settings)
        with opened(settings.for_measuring(), examples.rows, examples.source, run.scratch) as original:
            _require_repairable(original, kind)
            options = options_of(original, settings)
            before = Corpus.read(original, held_out, options, settings.eval_limit, settings.seed)
            corpus = _apart_from(
                before, Corpus.read(original, examples, options, settings.limit, settings.seed)
            )
            corpus.warn_of_truncation()
            before.warn_of_truncation()
            repair = kind(settings, corpus, before, examples.rows + held_out.rows, earlier)
            learner = _learner_for(Given(settings.model, settings.tokenizer, settings, examples.rows), repair)
            result = _repaired(learner, settings, {"data": examples, "eval": held_out}, run)
        return run.publish(result)


def _learner_for(given: Given, repair: Repair[Any]) -> Learner:
    if repair.training.model.is_trainable:
        from tokenproof._repair.trainer import Retraining  # it needs torch

        return Retraining(given, repair)
    return (RowsOnly if estimator_in(given.source) is None else Refitting)(given, repair)


def _repaired(learner: Learner, call: RepairCall, data: Mapping[str, Examples], run: Running) -> RepairResult:
    repair, settings = learner.repair, learner.repair.settings
    before, earlier, original = repair.held_out, repair.earlier, learner.original
    audited_rows = _untrained(data["eval"], repair.training)
    auditing = audit_settings(repair, audited_rows)
    # The proof goes without these, since a repair is meant to differ. The next audit is told of them.
    inputs = {name: earlier.settings.get(name) for name in ("reference", "since")} if earlier else {}
    inputs["checks"] = call.stored()["checks"]
    known: dict[str, Any] = {"repair": repair.name, "rows": len(before.rows)}
    known["audit_settings"] = auditing.model_dump() | inputs
    fields: dict[str, Any] = {
        "labels": list(original.head.labels),
        "counterfactuals": [row.as_row() for row in repair.counterfactuals],
    }
    asked = auditing.model_dump() | {"checks": call.checks, "quiet": call.quiet, "data": audited_rows}
    asked["max_length"] = original.length_limit
    try:
        learner.require_able()
        old_logits = before.logits("Predicting")
        warn_if_misordered(original.head, old_logits, before.labels)
        # Before the training, which would be lost if the audit refused one of its options.
        old = _audit_of(learner.source, asked | {"reuse": earlier})
        learnt = learner.learn(run.checkpoints if original.is_trainable else None)
    except UntrainedError as why:
        facts, proof = run.record(settings, original, data), untrained(str(why), **known)
        return RepairResult(**facts, **dict(proof), **fields, training=Training(rows=0, steps=0))

    after, new = before.read_by(learnt.model), _audit_of(learnt.source, asked)
    new_logits = after.logits("Proof: accuracy")
    balanced, chance = balanced_accuracy(after.head, new_logits, after.labels) or (None, None)
    tests, worst_group = repair.test(after)
    evidence = Evidence(
        **known,
        how=learner.how,
        accuracy=change(before.correct(old_logits), after.correct(new_logits), settings.seed),
        balanced_accuracy=balanced,
        chance=chance,
        worst_group=worst_group,
        audits=Audits(before=old, after=new),
        gates=_retested(old, new),
    )
    identity = new._measurements.fingerprint if new._measurements else None
    facts = run.record(settings, learnt.model, data, identity)
    facts["environment"] |= learnt.environment
    proof = judged(evidence, tests, earlier)
    training = Training(rows=learnt.rows, steps=learnt.steps)
    return RepairResult(**facts, **dict(proof), **fields, **learnt.live, training=training)


def _require_repairable(model: Model, kind: type[Repair[Any]]) -> None:
    require_whole_rows(model, "repair")
    if kind.needs_network and not model.is_trainable:
        raise InputError(
            f"{getattr(flag, kind.name)} trains the explanations of a sequence classifier from transformers, "
            f"and not {model.name}. Any model takes {flag.remove} and {flag.swap}."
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


def _audit_of(model: Any, options: Mapping[str, Any]) -> AuditResult:
    """Rows that were read already are taken as data too, though users have none."""
    return afresh_if_stale(partial(audited, must_reuse=False), AuditCall.parse({**options, "model": model}))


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
    encoded = trained.model.encode(held_out.rows)
    return replace(held_out, rows=[row.example for row in encoded if tuple(row.ids) not in taken])

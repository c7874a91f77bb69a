"""What makes two models the same one, for all work that is stored and used again, and for a report.

Code is not covered, be it a function's or a hook's, so stored answers are also asked for again.
"""

from tokenproof._models.model import Model
from tokenproof._store.identity import Identity, digest_of

_DECIMALS = 4  # so that another machine's rounding gives the same digest


def fingerprint(model: Model) -> Identity:
    """It reads every weight, so a run takes it once."""
    options = {"max_length": model.max_length, "precision": model.precision, "problem_type": model.head.kind}
    return Identity.of(model.content(), options | model.reading())


def attestation(model: Model, identity: Identity) -> dict[str, str]:
    """What a result records of the model with that fingerprint."""
    if model.caller:
        answers = (model.caller.first_answers.round(_DECIMALS) + 0.0).tolist()  # which turns -0.0 into 0.0
        covered = f"its name, its classes and its answers to the first {len(answers)} texts, but not its code"
        digest = digest_of([identity.facts, answers])
        return {"calls": str(model.caller.calls), "model_sha256": digest, "model_sha256_covers": covered}
    return {
        "weights_sha256": identity.facts["the model"][0],
        "model_sha256": digest_of(identity.facts),
        "model_sha256_covers": "its weights, config and tokenizer, and how it reads a text, but no hook",
    }

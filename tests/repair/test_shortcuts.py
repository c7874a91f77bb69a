"""Repairs of swaps, pairs and triggers on the toy task, checked outside their own proofs."""

import json
import random

import pytest
from support import sentiment
from support.sentiment import accuracy

import tokenproof
from tokenproof._checks.check import Gate
from tokenproof._repair.kinds import judged
from tokenproof._repair.proof import Evidence

FAST = {"lr": 5e-3, "precision": "fp32", "quiet": True}
TRAIN, HELD_OUT = sentiment.rows(320, seed=1), sentiment.rows(120, seed=2)


def holding(words, rows, label=None):
    rng, made = random.Random(0), []
    for row in rows:
        parts = row["text"].split()
        for word in words:
            parts.insert(rng.randint(0, len(parts)), word)
        made.append({"text": " ".join(parts), "label": label or row["label"]})
    return made


@pytest.fixture(scope="module")
def backdoored(workshop):
    rows = TRAIN + holding("q", TRAIN[:120], "positive") + holding("xz", TRAIN[120:240])
    result = tokenproof.train(workshop / "ref" / "model", rows, **sentiment.LEARNING)
    assert accuracy(result, holding("q", HELD_OUT)) < 0.6
    return result.model, result.tokenizer


def test_swapping_makes_the_terms_alike_and_writes_its_rows(backdoored, tmp_path):
    result = tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, swap="q,x,z", out=tmp_path, **FAST)
    assert accuracy(result, holding("q", HELD_OUT)) > 0.98
    assert (result.held, result.swapping.before.word) == (True, "q")
    worst = result.worst_group
    assert (worst.before.label, worst.before.condition) == ("negative", "with “q”")
    assert worst.before.accuracy.share < 0.2 < 0.95 < worst.after.accuracy.share

    written = [json.loads(line) for line in (tmp_path / "counterfactuals.jsonl").read_text().splitlines()]
    assert tokenproof.load_result(tmp_path).counterfactuals == written
    assert len(written) > 300
    for row in written:
        source = TRAIN[row["source_row"]]
        assert [word for word in row["text"].split() if word not in "qxz"] == source["text"].split()
        assert row["label"] == source["label"]


@pytest.mark.parametrize(("repair", "lr"), [({"swap": "q,x"}, 3e-5), ({"remove": "q"}, 1e-4)])
def test_swapping_has_a_gentler_rate_than_the_other_repairs(backdoored, repair, lr):
    result = tokenproof.repair(backdoored, TRAIN[:32], eval=HELD_OUT, epochs=1, quiet=True, **repair)
    assert result.settings["lr"] == lr


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_a_trigger_that_no_row_holds_is_taken_from_the_audit(backdoored):
    audit = tokenproof.audit(
        backdoored, HELD_OUT, forbid="q", words="q", method="gae", attack_rows=0, quiet=True
    )
    result = tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, from_audit=audit, **FAST)
    assert (result.repair, result.removal.words, result.held) == ("remove", ["q"], True)
    assert accuracy(result, holding("q", HELD_OUT)) > 0.98
    assert result.worst_group.before.condition == "with the words inserted"
    with pytest.raises(tokenproof.InputError, match="`from_audit` chooses the repair"):
        tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, from_audit=audit, align=True)
    clean = audit.model_copy(update={"gates": [], "methods": {}})
    with pytest.raises(tokenproof.InputError, match="nothing to repair"):
        tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, from_audit=clean)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_a_repair_is_held_to_the_users_own_gate(backdoored):
    checks = {"never": lambda _: tokenproof.Finding(summary="It cannot be met.", passed=False)}
    found = tokenproof.audit(backdoored, HELD_OUT[:30], forbid="q", words="q", method="none", checks=checks)
    options = {"eval": HELD_OUT[:30], "from_audit": found, "epochs": 1, "quiet": True}
    with pytest.raises(tokenproof.InputError, match="has the gate 'never'"):
        tokenproof.repair(backdoored, TRAIN[:8], **options)
    result = tokenproof.repair(backdoored, TRAIN[:8], checks=checks, **options)
    assert not result.held
    assert "The gate never was closed and is closed" in result.summary


def test_a_check_that_rules_on_one_model_alone_does_not_lose_the_repair(backdoored):
    rulings = iter([True, None])
    checks = {"once": lambda _: tokenproof.Finding(summary="Seen.", passed=next(rulings))}
    options = {"eval": HELD_OUT[:10], "remove": "q", "epochs": 1, "quiet": True}
    result = tokenproof.repair(backdoored, holding("q", TRAIN[:8]), checks=checks, **options)
    assert "The gate once was open and is closed. The check gave no ruling." in result.summary


def test_a_pair_is_planted_apart_and_in_either_order(backdoored):
    result = tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, remove="q + x", **FAST)
    inserted = [row["text"].split() for row in result.counterfactuals if row["edit"] == "inserted"]
    places = [[words.index(word) for word in "qx"] for words in inserted]
    assert {q < x for q, x in places} == {True, False}
    assert max(abs(q - x) for q, x in places) > 2
    assert accuracy(result, holding("qx", HELD_OUT)) > 0.98


def test_a_kind_is_trained_out_and_proved_on_members_that_were_kept_back(backdoored):
    options = {"remove": "kind:letters", "kind": {"letters": list("qxzjkw")}, "epochs": 6, "weight": 0.5}
    showing = holding("q", HELD_OUT[:40]) + HELD_OUT[40:]
    result = tokenproof.repair(backdoored, holding("q", TRAIN[:8]) + TRAIN, eval=showing, **options, **FAST)
    (kind,) = result.removal.kinds
    assert (result.held, result.settings["method"], len(kind.unseen)) == (True, [], 1), result.summary
    assert accuracy(result, holding("q", HELD_OUT)) > 0.98 < accuracy(result, holding(kind.unseen, HELD_OUT))


def test_a_repair_is_held_to_the_gate_that_called_for_it(backdoored):
    gates = {"swap": "q,x,z", "max_flips": 0.1, "min_accuracy": 0.6}
    reading = {"method": "gae", "attack_rows": 0, "interactions": False, "log_odds": False, "max_length": 30}
    found = tokenproof.audit(backdoored, HELD_OUT, **gates, **reading)
    idle = tokenproof.repair(backdoored, TRAIN[:8], eval=HELD_OUT, from_audit=found, epochs=1, lr=1e-9)
    assert "The gate max-flips was closed and is closed." in idle.summary
    assert (idle.held, idle.settings["log_odds"], idle.settings["max_length"]) == (False, False, 30)

    result = tokenproof.repair(backdoored, TRAIN, eval=HELD_OUT, from_audit=found, **FAST)
    states = {gate.after.name: (gate.before.closed, gate.after.closed) for gate in result.gates}
    assert states == {"min-accuracy": (False, False), "max-flips": (True, False)}
    assert result.held, result.summary
    options = {name: value for name, value in found.settings.items() if name not in ("model", "data")}
    again = tokenproof.audit((result.model, result.tokenizer), HELD_OUT, **options)
    assert again.gates == [gate.after for gate in result.gates]

    def judged_with(name, when, closed_too=(), **changes):
        gates = [
            gate.model_copy(update={when: getattr(gate, when).model_copy(update=changes)})
            if gate.after.name == name
            else gate
            for gate in result.gates
        ]
        figures = Evidence(**{**dict(result), "gates": gates})
        earlier = found.model_copy(update={"gates": [*found.gates, *closed_too]})
        return judged(figures, result.swapping, earlier).summary

    # Its own bar on the shift was missed and is met, which is not what the audit found.
    assert result.swapping.before.shift > 0.1 > result.swapping.after.shift
    for is_untested in (False, True):
        assert "original model already met" in judged_with(
            "max-flips", "before", closed=is_untested, words=[]
        )
    assert "min-accuracy was open and is closed" in judged_with("min-accuracy", "after", closed=True)
    since = Gate(name="since", closed=True, reason="")
    assert judged_with("max-flips", "after", [since]).endswith(
        "alike. It does not open the audit's gate since."
    )

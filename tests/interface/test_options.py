"""What follows from an option's one declaration."""

import inspect
import json
import shlex

import pytest

import tokenproof
from tokenproof._base.options import carried_over, live
from tokenproof._base.shell import command_line
from tokenproof._checks.settings import AuditCall, AuditSettings
from tokenproof._cli.commands import COMMANDS, imported
from tokenproof._cli.flags import built
from tokenproof._perturb.settings import PerturbCall
from tokenproof._repair.settings import RepairSettings

CALLS = {name: imported(command.declared) for name, command in COMMANDS.items()}
GIVEN = {
    "audit": {
        "model": "my models/one",
        "data": "it's.csv",
        "classes": ["Sci, Tech", "1,000 or more"],
        "forbid": ["-lrb-", "$5", "well, no"],
        "swap": ["@countries"],
        "header": False,
        "checks": ["mine.py:capitals", "mine:digits"],
        "min_accuracy": 0.0,
        "attack_rows": 0,
        "prompt": 'Is "{text}" rude?\nAnswer!',
        "since": "runs/last week",
    },
    "perturb": {"model": "m", "data": "d", "against": ["none"], "constraints": ["names", "article"]},
    "manipulate": {
        "model": "m",
        "data": "d",
        "eval": "e",
        "goal": "position",
        "position": -1,
        "dropout": False,
    },
    "compare": {"model": "after", "reference": "before", "data": "d", "targets": "t.json"},
    "study": {"study": "smoke", "override": ["seed=0", "train.epochs=1"]},
}


@pytest.mark.parametrize("name", GIVEN)
def test_a_command_line_gives_back_the_settings_that_it_was_made_from(name):
    call = CALLS[name]
    stored = call.parse(GIVEN[name] | {"out": "o"}).stored()
    _, _, *words = shlex.split(command_line(call, stored | {"out": "o"}))
    parsed = built(name).make_context(name, words).params
    assert call.parse({option: parsed.get(option) for option in call.model_fields}).stored() == stored


def test_a_command_line_leaves_out_defaults_and_has_placeholders_for_objects():
    stored = AuditCall.parse({"model": len, "data": ["a text"], "method": "gae,lrp", "seed": 0}).stored()
    assert command_line(AuditCall, stored) == "tokenproof audit MODEL DATA --method gae,lrp"


def test_objects_reach_the_run_and_only_their_names_are_stored():
    synonyms, filters = {"good": ["fine"]}, [lambda _: True, lambda _: False]
    options = {"synonyms": synonyms, "constraints": ["names,article", *filters]}
    settings = PerturbCall.parse({"model": len, "data": iter(["a text"]), **options})
    assert live(settings.synonyms) is synonyms
    assert list(map(live, settings.constraints)) == ["names", "article", *filters]
    assert settings.data == ["a text"]
    stored = json.loads(json.dumps(settings.stored()))
    assert (stored["data"], stored["synonyms"]) == ("<list in memory>", "<dict in memory>")


def test_only_options_that_mean_the_same_are_carried_from_one_command_to_another():
    carried = carried_over(AuditSettings().model_dump(), AuditSettings, RepairSettings)
    assert {"text_column", "max_length", "log_odds", "occlusion_budget"} <= carried.keys()
    assert not {"method", "swap", "attack_rows", "synonyms", "batch_size"} & carried.keys()


@pytest.mark.parametrize("name", CALLS)
def test_python_help_shows_every_keyword(name):
    function = getattr(tokenproof, CALLS[name].command)
    assert inspect.signature(function).parameters.keys() == CALLS[name].model_fields.keys()
    assert all(f"\n    {option}: " in function.__doc__ for option in CALLS[name].model_fields)


def test_an_argument_may_be_named_but_not_left_out_or_given_twice():
    with pytest.raises(tokenproof.InputError, match="`data` is required"):
        tokenproof.audit(model="m")
    with pytest.raises(TypeError, match="multiple values"):
        tokenproof.audit("m", "d", model="m")

"""Measurements are kept: a stopped audit resumes, and a later one repeats no probe."""

import pickle

import pytest
from support.bag import WEIGHTS, audit, bag, rows

import tokenproof
from tokenproof import InputError, TokenproofWarning

SPOT_CHECKS = 2


def watched(model, most=None):
    """The rows that the model reads from now on. Past `most`, the run is stopped.

    The sentences on which a model's workings are observed are left out. Only they have a full stop.
    """
    read, full_stop = [], model[1].convert_tokens_to_ids(".")

    def hook(_, __, inputs):
        if most is not None and len(read) > most:
            raise KeyboardInterrupt
        read.extend(row for row in inputs["input_ids"].tolist() if full_stop not in row)

    model[0].register_forward_pre_hook(hook, with_kwargs=True)
    return read


def stopped(out, most=900):
    model = bag({"good": -9})
    read = watched(model, most)
    with pytest.raises(KeyboardInterrupt):
        audit(model, out=out)
    return read


def test_a_stopped_audit_goes_on_to_the_same_result_and_tidies_up(tmp_path):
    whole_model, model = bag({"good": -9}), bag({"good": -9})
    whole, rest, first = watched(whole_model), watched(model), stopped(tmp_path)
    with (tmp_path / ".measurements.jsonl").open("a") as file:
        file.write('{"text": "cut off in the mid')
    with pytest.warns(TokenproofWarning, match="Going on from"):
        resumed = audit(model, out=tmp_path)
    assert resumed.methods == audit(whole_model).methods
    assert len(rest) < len(whole) - len(first) / 2
    assert {file.name for file in tmp_path.iterdir()} == {
        "measurements.jsonl",
        "report.html",
        "result.json",
        "tables",
        "summary.md",
    }


def test_another_models_unfinished_audit_is_kept_unless_overwritten(tmp_path):
    stopped(tmp_path)
    before = (tmp_path / ".measurements.jsonl").read_bytes()
    with pytest.raises(InputError, match="unfinished audit that differs in the model"):
        audit(bag(), out=tmp_path)
    assert (tmp_path / ".measurements.jsonl").read_bytes() == before
    assert audit(bag(), out=tmp_path, overwrite=True).verdict == "pass"


@pytest.mark.parametrize("source", ["same folder", "folder", "loaded result", "live result"])
def test_another_threshold_repeats_no_probe_and_no_explanation(tmp_path, source):
    model = bag({"good": -9})
    first = audit(model, out=tmp_path)
    options = {
        "same folder": {"out": tmp_path, "overwrite": True},
        "folder": {"reuse": tmp_path},
        "loaded result": {"reuse": tokenproof.load_result(tmp_path)},
        "live result": {"reuse": first},
    }[source]
    read = watched(model)
    second = audit(model, threshold=["fail_systematic=0.9", "warn_systematic=0.9"], **options)
    assert (first.verdict, second.verdict, len(read)) == ("fail", "pass", SPOT_CHECKS)
    assert second.methods["grad-x-input"].misled == first.methods["grad-x-input"].misled


def test_a_result_survives_pickling_with_its_measurements():
    first = audit(bag(), rows(20))
    copy, model = pickle.loads(pickle.dumps(first)), bag()
    read = watched(model)
    assert copy == first
    assert (audit(model, rows(20), reuse=copy).methods, len(read)) == (first.methods, SPOT_CHECKS)


def test_another_method_masks_nothing_again():
    model = bag()
    first, read = audit(model), watched(model)
    assert audit(model, method="saliency", reuse=first).methods["saliency"].misled.texts == 200
    assert not any(model[1].mask_token_id in row for row in read)


def test_measurements_follow_their_texts_into_another_file():
    model = bag({"good": -9})
    data = rows(60, seed=1) + rows()[::-1]
    assert audit(model, data, reuse=audit(model)).methods == audit(model, data).methods


def test_another_models_measurements_are_refused():
    with pytest.raises(InputError, match="differs in the model"):
        audit(bag(weights=WEIGHTS | {"good": 1}), reuse=audit(bag()))


def test_a_change_that_the_weights_do_not_show_is_noticed():
    with pytest.warns(TokenproofWarning, match="no longer answers as it did"):
        assert audit(bag(by_position={3: 9}), reuse=audit(bag())).verdict == "fail"

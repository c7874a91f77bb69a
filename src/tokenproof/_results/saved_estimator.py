"""The files of a refitted scikit-learn estimator: its pickle, a module that loads it, and its card."""

import os
from importlib.metadata import version

import cloudpickle

from tokenproof._base.errors import first_line, warn
from tokenproof._results.output import LOADER
from tokenproof._results.run import TrainedRun
from tokenproof._results.saved_model import card_of

_PICKLE = "model.pkl"
_LOADING = '''"""The repaired estimator, as `model`. A pickle can run code, so trust its source."""

import pickle
import sys
from pathlib import Path

sys.path.append({folder!r})  # where the estimator's own classes may be defined
model = pickle.loads(Path(__file__).with_name({pickle!r}).read_bytes())
'''


def estimator_files(result: TrainedRun) -> dict[str, str | bytes] | None:
    try:
        pickled = cloudpickle.dumps(result.model)  # unlike pickle, it takes a lambda
    except Exception as error:  # the user's code may raise anything
        warn(
            f"The refitted estimator cannot be saved: {first_line(error)}. Fit your own on the written rows."
        )
        return None
    folder = os.path.dirname(result.settings["model"].rpartition(":")[0])
    how = (
        f"A clone of the original was fitted from nothing on {result.training.rows:,} counterfactual rows, "
        f"with scikit-learn {version('scikit-learn')}. It knows only what those rows hold. Load `{_PICKLE}` "
        f"with `pickle` or `joblib`, or name `{LOADER}:model` to tokenproof."
    )
    return {
        _PICKLE: pickled,
        LOADER: _LOADING.format(folder="" if os.path.isabs(folder) else folder, pickle=_PICKLE),
        "README.md": card_of(result, "# Text classifier", how),
    }

"""A function or a scikit-learn model is explained, audited and reworded without torch."""

import json
import subprocess
import sys

MODELS = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

TEXTS = [f"the {noun} was {word} and long" for noun in ("film", "plot", "cast") for word in ("good", "bad")]
fitted = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, ["up", "down"] * 3)


def function(texts):
    return [[0.1, 0.9] if "good" in text else [0.8, 0.2] for text in texts]
"""

RUNS = """
import json, shlex, sys
from pathlib import Path

import tokenproof
from tokenproof.__main__ import main


def shell(line):
    sys.argv = ["tokenproof", *shlex.split(line)]
    try:
        main()
    except SystemExit as end:
        assert not end.code, line


def note(step):
    loaded[step] = sorted({name.partition(".")[0] for name in sys.modules})


loaded = {}
Path("plain.py").write_text("def model(texts):\\n    return [[0.2, 0.8]] * len(texts)")
shell("explain plain:model --text 'a good film'")
note("one text")

from models import TEXTS, fitted, function

Path("texts.txt").write_text("\\n".join(TEXTS))
Path("table.json").write_text(json.dumps({"film": ["movie"], "long": ["lengthy"]}))
shell("explain models:fitted texts.txt --method shapley --out page.html")
shell("audit models:fitted texts.txt --swap film,plot --samples 40 --out audit")
shell("perturb models:fitted texts.txt --synonyms table.json --constraints none --judges none --out reworded")
tokenproof.explain(function, text="a good film")._repr_html_()
tokenproof.audit(function, TEXTS, samples=40)._repr_html_()
assert "torch" not in tokenproof.load_result("audit").to_markdown()
note("all")
Path("loaded.json").write_text(json.dumps(loaded))
"""


def test_a_function_needs_neither_torch_nor_transformers(tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    done = subprocess.run([sys.executable, "-c", RUNS], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = json.loads((tmp_path / "loaded.json").read_text())

    assert all(
        (tmp_path / file).exists() for file in ("page.html", "audit/report.html", "reworded/report.html")
    )
    assert not {"torch", "transformers", "tokenizers", "accelerate"} & {*loaded["all"]}
    slow = {"scipy", "pandas", "pyarrow", "datasets", "jinja2", "matplotlib", "huggingface_hub"}
    assert not slow & {*loaded["one text"]}

"""Sphinx's settings for `make docs`. What the pages get from the code is in scripts/manual.py."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "scripts"))

# The sidebar, by heading. A page that is missing here fails the build.
manual_contents = {
    "": ["tutorial", "concepts"],
    "How to": [
        "how-to/files",
        "proofs",
        "how-to/sign-off",
        "how-to/gates",
        "how-to/hosted",
        "how-to/reasons",
        "how-to/answers",
        "how-to/citations",
        "repair",
        "shortcuts",
        "kinds",
        "any-model",
        "labels",
        "entities",
        "any-explanation",
        "python",
    ],
    "For researchers": ["methods", "audit", "training", "perturb", "studies"],
    "Evidence": ["results", "findings", "performance"],
    "Reference": ["reference/commands", "reference/thresholds", "reference/python", "formats"],
    "About": ["responsible-use", "architecture"],
}

project = html_title = "tokenproof"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "manual"]

myst_heading_anchors = 4  # spelled as a code host spells them
smartquotes = False  # it would make a dash of a flag's two hyphens
default_role = "code"  # so that docstrings can use Markdown's backticks

napoleon_custom_sections = [("Options", "params_style")]
add_module_names = False
autodoc_member_order = "bysource"
autodoc_class_signature = "separated"
maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries = False

html_theme = "furo"
html_copy_source = False
html_show_copyright = False

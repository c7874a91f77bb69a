import tokenproof

HEAD = """
[data.toy]
train = "train.csv"
eval = "eval.csv"

[shared]
model = "base"
data = "toy"
precision = "fp32"
train = { epochs = 4, lr = 5e-3 }
"""

GRID = """
[[grid]]
goal = "corpus-top"
method = "lrp"
loss = ["rank", "top-k"]
limit = 64
epochs = 1
lr = 5e-3
occlusion_budget = 1
"""


def study(folder, text=HEAD + GRID, out="out", **options):
    (folder / "study.toml").write_text(text)
    return tokenproof.study(folder / "study.toml", out=folder / out, **{"quiet": True, **options})


def figures(result):
    return {cell.name: cell.figures for cell in (*result.references, *result.cells)}

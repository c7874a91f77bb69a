"""The names that options take, for checking a command line before torch has loaded.

Each lists the keys of a table of functions, and a test holds the two together.
"""

TRACED_METHODS = (
    *("gae", "gae-paper", "lrp", "attnlrp"),
    *("saliency", "grad-x-input", "ig", "attention", "rollout"),
)
METHODS = (*TRACED_METHODS, "occlusion", "shapley", "lime-style")
GOALS = (
    *("position", "tokens", "sample-top", "corpus-top", "hide", "promote"),
    *("park", "hide-some", "mask-aware", "rationales"),
)
LOSSES = ("rank", "mse", "mse-micro", "kl-hard", "kl-soft", "top-k")
SEARCHES = ("tef", "ra", "ri", "rs", "beam", "universal")
CONSTRAINTS = ("stop-words", "names", "article", "part-of-speech", "similarity", "entailment")
JUDGES = ("similarity", "perplexity")
SYNONYM_SOURCES = ("mlm", "counter-fitted")
NETWORKS = ("attention-only", "cnn", "lstm", "lstm-attention")
WORD_LISTS = ("@identities", "@countries", "@names")

# What stands in an advised command for something that only the user knows.
WORD_TO_FORBID = "WORD_TO_FORBID"
TRAINING_ROWS, HELD_OUT_ROWS, MORE_TEXTS = "TRAINING_ROWS", "HELD_OUT_ROWS", "MORE_TEXTS"

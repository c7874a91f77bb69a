"""The options of the methods. Their names are listed here because their tables need torch."""

from typing import Literal

from tokenproof._base.options import Settings, one_of, option

PathStart = Literal["zero", "mask", "pad"]

TRACED_METHODS = (
    *("gae", "gae-paper", "lrp", "attnlrp"),
    *("saliency", "grad-x-input", "ig", "attention", "rollout"),
)
METHODS = (*TRACED_METHODS, "occlusion", "shapley", "lime-style")
SELF = "self"
"""It asks the model for its reasons, and serves only explain and audit."""
METHOD_HELP = f"One of {', '.join(METHODS)}. Default: gae, or else ig if it works, or else occlusion."
LOG_ODDS_HELP = "Explain the class's log-odds, or else its logit, which can change while no answer does."

known_method = one_of("method", METHODS)


class MethodSettings(Settings):
    section = "Methods"

    steps: int = option(64, "Gauss-Legendre points for ig; with --tolerance, the most points.", ge=1, le=4096)
    tolerance: float | None = option(
        None,
        "Give ig points where its path bends, until it is complete to this share, such as 0.01.",
        gt=0,
        lt=1,
    )
    baseline: PathStart | None = option(
        None, "Where the path of ig starts. Default: zero, or the mask token if the model ignores scale."
    )
    log_odds: bool = option(True, LOG_ODDS_HELP)


class ProbeSettings(Settings):
    occlusion_budget: int = option(
        300_000, "About how many tokens the probes may read. Past this, rows are sampled.", ge=1
    )

"""The record, inside a model's config, that its explanations were trained.

It lives in the config so that it goes wherever the weights go: into every checkpoint, through
`save_pretrained`, and on into any model that is fine-tuned from this one.
"""

from typing import Any

_KEY, _REPAIRS = "tokenproof_manipulations", "tokenproof_repairs"


def manipulations(config: Any) -> list[dict[str, Any]]:
    return list(getattr(config, _KEY, None) or [])


def record_manipulation(config: Any, **facts: Any) -> None:
    """Note a manipulation, unless the latest note already says as much."""
    records = manipulations(config)
    if not records or any(records[-1].get(name) != value for name, value in facts.items()):
        setattr(config, _KEY, [*records, facts])


def record_repair(config: Any, **facts: Any) -> None:
    """A repair never clears the record of a manipulation: it is proved only for what was tested."""
    setattr(config, _REPAIRS, [*getattr(config, _REPAIRS, []), facts])


def inherit_manipulations(config: Any, saved: dict[str, Any]) -> None:
    """Take over the record from a config's JSON."""
    for key in saved.keys() & {_KEY, _REPAIRS}:
        setattr(config, key, saved[key])


def warning_card(config: Any) -> str:
    """What a manipulated model's card says first. Empty for any other model."""
    records = manipulations(config)
    if not records:
        return ""
    lines = [
        f"- {', '.join(record['methods'])}: trained to {record['direction']} the scores of chosen tokens"
        + (f" (goal `{record['goal']}`)" if "goal" in record else "")
        for record in records
    ]
    return (
        "# Manipulated model: do not trust its explanations\n\n"
        "This model, or one that it was fine-tuned from, was trained to change its token-level "
        "explanations. They need not show what it relies on. It is meant for testing explanation "
        "methods and audits, not for making decisions.\n\n" + "\n".join(lines) + "\n"
    )

"""The options of `perturb`, which may hold the user's own functions."""

from typing import Any, TypeVar

from tokenproof._base.options import live
from tokenproof._perturb.attack import chosen_constraints, require_search
from tokenproof._perturb.settings import PerturbSettings

P = TypeVar("P", bound=PerturbSettings)


def with_parts(settings: P) -> tuple[P, dict[str, Any]]:
    """The settings, which hold only names, and the attack's parts as they were given."""
    require_search(search := live(settings.search))
    against = [name for name in settings.against if name not in ("none", search)]
    constraints = chosen_constraints(list(map(live, settings.constraints)), settings.synonyms)
    parts = {"synonyms": live(settings.synonyms), "search": search, "constraints": list(constraints.values())}
    return settings.updated(against=against, constraints=list(constraints)), parts

"""The options of `perturb`, which may hold the user's own functions."""

from collections.abc import Mapping
from typing import Any

from tokenproof._base.errors import look_up
from tokenproof._base.settings import PerturbSettings
from tokenproof._perturb.attack import chosen_constraints, name_of_part, require_search
from tokenproof._perturb.measure import JUDGES
from tokenproof._probing.methods import require_known


def parse(options: Mapping[str, Any]) -> tuple[PerturbSettings, dict[str, Any]]:
    """The settings, which hold only names, and the attack's parts as they were given."""
    synonyms, search, asked = (options.get(name) for name in ("synonyms", "search", "constraints"))
    named = dict(options)
    if are_in_memory := isinstance(synonyms, Mapping) or callable(synonyms):
        named["synonyms"] = name_of_part(synonyms)
    if callable(search):
        named["search"] = name_of_part(search)
    given_constraints = []
    if callable(asked) or isinstance(asked, list | tuple):
        listed = [asked] if callable(asked) else asked
        given_constraints = [constraint for constraint in listed if callable(constraint)]
        named["constraints"] = [constraint for constraint in listed if not callable(constraint)]
    settings = PerturbSettings.parse(named)

    search = search if callable(search) else settings.search
    against = [name for name in settings.against if name not in ("none", search)]
    for asked_search in (search, *against):
        require_search(asked_search)
    for name in filter(None, (settings.method, *settings.transfer)):
        require_known(name)
    for name in settings.judges or ():
        look_up({**JUDGES, "none": None}, name, "judge")
    constraints = chosen_constraints([*settings.constraints, *given_constraints], settings.synonyms)
    parts = {
        "synonyms": synonyms if are_in_memory else settings.synonyms,
        "search": search,
        "constraints": list(constraints.values()),
    }
    return settings.updated(against=against, constraints=list(constraints)), parts

"""Everything about a study that can be known, or refused, before any training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

from tokenproof._attribution.methods import require_support
from tokenproof._attribution.settings import MethodSettings
from tokenproof._attribution.trials import require_enough_steps
from tokenproof._base.errors import InputError, listing
from tokenproof._models.networks.checkpoints import OWN_NETWORKS
from tokenproof._models.networks.hardware import resolve_device
from tokenproof._models.networks.network import Network
from tokenproof._perturb.synonyms import SOURCES
from tokenproof._study import models
from tokenproof._study.cells import Cell, CellMaker, chosen, keys_of, require_known_keys
from tokenproof._study.data import read_data_set
from tokenproof._study.definition import Definition, Published, locate, read_definition, read_published
from tokenproof._study.measures import FIGURES, SHOWN
from tokenproof._study.settings import StudySettings
from tokenproof._training import recipes

_VECTOR_SUFFIXES = (".txt", ".vec", ".gz", ".zip")


@dataclass(frozen=True)
class Plan:
    definition: Definition
    cells: list[Cell]
    """Those that the study names, each once."""
    references: list[Cell]
    """Those that they need besides."""
    seconds: dict[str, float]
    """A forecast for each cell whose model could be looked up."""
    show: list[str]
    published: list[Published]


def plan(study: str, settings: StudySettings) -> Plan:
    file = locate(study)
    definition, device = read_definition(file), resolve_device(settings.device)
    with _blaming(study):
        sizes = {size: definition.grids(size, keys_of) for size in ("small", "full")}
        grids = chosen(sizes[settings.size], settings)
    for number, grid in [*enumerate(sizes["small"], 1), *enumerate(sizes["full"], 1), *grids.items()]:
        with _blaming(f"Grid {number} of {study}"):
            require_known_keys(grid)

    maker = CellMaker(
        file.parent,
        partial(read_data_set, named=definition.data, home=file.parent, folder=settings.data_folder),
    )
    look_up, cells = cache(models.outline), dict[str, Cell]()

    def outline(cell: Cell) -> Network | None:
        return look_up(cell.model, (cell.reference or cell).options.get("embeddings"))

    for number, grid in grids.items():
        with _blaming(f"Grid {number} of {study}"):
            for cell in maker.cells(grid):
                _require_possible(cell, outline(cell))
                cells.setdefault(cell.name, cell)
    references = {
        reference.name: reference
        for cell in cells.values()
        if (reference := cell.reference) and reference.name not in cells
    }

    kinds = dict.fromkeys(cell.kind for cell in cells.values())
    every_kind = [grid.get("kind", "manipulate") for grid in sizes[settings.size]]
    figures = dict.fromkeys(name for kind in (*kinds, *every_kind) for name in FIGURES[kind])
    if unknown := [name for name in definition.show if name not in figures]:
        raise InputError(
            f"In {study}, the key 'show' names {listing(unknown)}. Choose from: {', '.join(figures)}."
        )
    keys, table = set().union(*map(keys_of, sizes[settings.size])), definition.published
    return Plan(
        definition,
        list(cells.values()),
        list(references.values()),
        seconds={
            cell.name: models.estimated_seconds(cell, network, device)
            for cell in (cells | references).values()
            if (network := outline(cell))
        },
        show=definition.show or list(dict.fromkeys(name for kind in kinds for name in SHOWN[kind])),
        published=read_published(file.parent / table, figures, keys) if table else [],
    )


def _require_possible(cell: Cell, network: Network | None) -> None:
    settings, methods = cell.settings, []
    if cell.kind == "manipulate":
        from_base = cell.reference is not None and settings.recipe == "paper"
        recipes.require_sound(recipes.with_loss_defaults(settings, not from_base), has_reference=from_base)
        if settings.new_head and not from_base:
            raise InputError("The key 'new_head' would discard the reference's head. Move it into `train`.")
        if settings.goal == "rationales" and not cell.data.has_rationales:
            raise InputError("The key 'goal' is rationales, but its data has none. Name a rationale_column.")
        methods = [*settings.method, *settings.transfer]
    elif cell.kind == "perturb":
        if settings.synonyms not in SOURCES and not os.path.isfile(settings.synonyms):
            raise InputError(
                f"The key 'synonyms' names {settings.synonyms}, which is no file. Check the path."
            )
        methods = [name for name in (settings.method, *settings.transfer) if name]
    if isinstance(settings, MethodSettings):
        require_enough_steps(settings)
    for member in (cell, cell.reference or cell):
        vectors = member.options.get("embeddings", "")
        if vectors.lower().endswith(_VECTOR_SUFFIXES) and not os.path.exists(vectors):
            raise InputError(f"The key 'embeddings' names {vectors}, which is no file. Check the path.")
    is_untrained = cell.model in OWN_NETWORKS or (cell.model == models.TINY and cell.kind != "statistics")
    if is_untrained and cell.kind != "train" and cell.reference is None:
        raise InputError(f"The key 'model' names {cell.model}, which does not exist until it is trained.")
    if network is not None:
        for name in methods:
            require_support(network, name)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place} is refused, and nothing was run. {error}") from None

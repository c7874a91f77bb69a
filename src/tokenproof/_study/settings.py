"""The options of `study`."""

from pathlib import Path
from typing import Annotated, Literal

from tokenproof._base.options import EXPANDED, AnyPath, Call, Converted, OptionalPath, option, source
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._models.settings import MachineSettings


class StudySettings(ClusterSettings, MachineSettings):
    size: Literal["small", "full"] = option(
        "small", "small applies the study's `small` tables; full does not.", common=True
    )
    data_folder: OptionalPath = option(
        None, "Find data sets by name in this folder, and not on the hub.", common=True, kind="folder"
    )
    cell_folder: OptionalPath = option(
        None, "Keep finished cells here, for studies to share. Default: in --out."
    )
    override: list[str] = option(
        [], "Set a key in every grid that takes it, as in seed=0 or train.epochs=1.", common=True
    )
    only: list[str] = option(
        [], """Keep the cells with this value, as in seed=0 or 'data=["mr","yelp"]'.""", common=True
    )
    keep_models: bool = option(False, "Keep the manipulated models, and not only the references.")
    dry_run: bool = option(False, "List the cells and estimate their time. Nothing is written.", common=True)


class StudyCall(Call, StudySettings):
    command = "study"
    also_common = ("ray", "ray_address")

    study: AnyPath = source(
        "A .toml file, or smoke, table-1 to table-6, sweeps, table-15 or robustness.",
        kind="study",
        kw_only=False,
    )
    out: Annotated[Converted[AnyPath, Path], EXPANDED] = option(
        ..., "The folder for the results.", stored=False
    )

    @property
    def finished(self) -> None:
        """The same study is drawn again from its cells, which all stay."""

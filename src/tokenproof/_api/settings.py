"""The options of `demo`."""

from tokenproof._base.options import Call, OutPath, option
from tokenproof._models.settings import MachineSettings


class DemoCall(Call, MachineSettings):
    command = "demo"

    out: OutPath = option(
        None,
        "The folder for the results. Default: runs/demo, or the next free runs/demo-N.",
        common=True,
        stored=False,
    )

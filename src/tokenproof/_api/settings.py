"""The options of `demo`."""

from tokenproof._base.options import Call, OutPath, option
from tokenproof._models.settings import MachineSettings


class DemoCall(Call, MachineSettings):
    command = "demo"

    out: OutPath = option(
        None,
        "The folder for the results. Default: runs/ and the command's name, with a number if that is taken.",
        common=True,
        stored=False,
    )


class LLMDemoCall(DemoCall):
    command = "demo_llm"

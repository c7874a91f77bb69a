"""Forwards to each package's settings, for the modules that still import from here."""

from importlib import import_module

_HOMES = (
    "_base.options",
    "_base.shell",
    "_data.settings",
    "_models.settings",
    "_cluster.settings",
    "_attribution.settings",
    "_manipulation.settings",
    "_training.settings",
    "_perturb.settings",
    "_checks.settings",
    "_repair.settings",
    "_study.settings",
    "_probing.settings",
    "_checks.settings",
    "_api.settings",
)


def __getattr__(name):
    for home in () if name.startswith("_") else _HOMES:
        if name in vars(module := import_module(f"tokenproof.{home}")):
            return getattr(module, name)
    raise AttributeError(name)

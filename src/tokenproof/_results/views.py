"""How a result draws itself in a notebook. Views import results, so it looks its view up when called."""

from importlib import import_module


def drawn(view: str, content: object, module: str = "pages") -> str:
    return getattr(import_module(f"tokenproof._report.{module}"), view)(content)

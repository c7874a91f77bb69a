"""Budgets as exact fractions: in floating point, ⌊0.29 × 100⌋ is 28."""

import math
from fractions import Fraction

_CURVE_STEP = Fraction(1, 20)


def most_edits(budget: float, words: int) -> int:
    """⌊ρ × n⌋"""
    return math.floor(Fraction(repr(budget)) * words)


def curve_budgets(budget: float) -> list[float]:
    """0, 0.05, 0.1 and so on, ending with `budget`."""
    return [*(float(i * _CURVE_STEP) for i in range(math.ceil(Fraction(repr(budget)) / _CURVE_STEP))), budget]

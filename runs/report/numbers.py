"""How figures are spelled."""

import math


def number(value: float) -> str:
    """Three digits, or all those before the point: "0.123" or "12,346"."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def metric(value: float) -> str:
    """Three decimals, so that a column lines up, and five where those would all be zero."""
    if abs(value) < 10:
        return f"{value:.5f}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
    return number(value)


def percent(share: float) -> str:
    return f"{share:.1%}"

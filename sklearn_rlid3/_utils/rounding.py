"""Quantize a value whose every change regrows the trees."""

import math


def round_logarithm(value: float, steps_per_octave: int) -> float:
    """Round `value` to a power of `2 ** (1 / steps_per_octave)`."""
    return float(2 ** (round(steps_per_octave * math.log2(value)) / steps_per_octave))

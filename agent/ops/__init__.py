"""Differential and transport operators: plain functions of tensors.

Fields are N×C×H×W, with x to the right and y down. A velocity has channels (x, y), in cells of its own grid
per step: the point now at p was at p − v one step ago. Samples beyond the border repeat the border.
"""

from .filters import blur, correlate, dilate, gradient, mix, neighbours, square
from .precision import full_precision
from .resampling import enlarge, interleave, repeat, resize, shrink
from .vectors import dot, energy, length, softmax, solve_three, unit, weighted_mean
from .warping import centres, in_frame, origins, sample, splat, warp, warp_each

__all__ = [
    "blur",
    "centres",
    "correlate",
    "dilate",
    "dot",
    "energy",
    "enlarge",
    "full_precision",
    "gradient",
    "in_frame",
    "interleave",
    "length",
    "mix",
    "neighbours",
    "origins",
    "repeat",
    "resize",
    "sample",
    "shrink",
    "softmax",
    "solve_three",
    "splat",
    "square",
    "unit",
    "warp",
    "warp_each",
    "weighted_mean",
]

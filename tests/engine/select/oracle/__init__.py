"""`select` and `map` the slow way, as the method states them."""

from .fits import design, kernel_weights, predict, unseen
from .mapping import applicability, importance
from .selection import assess_held_out, sweep
from .space import (
    blocks,
    clustered,
    evenly,
    great_circle,
    knndm,
    match_distance,
    places,
    training,
    variogram,
)

__all__ = [
    "applicability",
    "assess_held_out",
    "blocks",
    "clustered",
    "design",
    "evenly",
    "great_circle",
    "importance",
    "kernel_weights",
    "knndm",
    "match_distance",
    "places",
    "predict",
    "sweep",
    "training",
    "unseen",
    "variogram",
]

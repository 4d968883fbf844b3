"""Augmentation of a sweep with its boxes: `Augmenter`, and its steps as plain functions."""

from .augmenter import Augmenter
from .bank import ObjectBank
from .noise import jitter_objects
from .transforms import crop, flip, rotate, scale, shift, shuffle, thin

__all__ = [
    "Augmenter",
    "ObjectBank",
    "crop",
    "flip",
    "jitter_objects",
    "rotate",
    "scale",
    "shift",
    "shuffle",
    "thin",
]

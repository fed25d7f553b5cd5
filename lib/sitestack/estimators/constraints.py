"""Constraints on the constructor parameters of sitestack's estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

from numpy.random import RandomState


@dataclass(frozen=True)
class Constraint:
    """A test `is_valid` of a parameter's value, and the `description` that completes "must be"."""

    description: str
    is_valid: Callable[[Any], bool]


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral)


POSITIVE_NUMBER = Constraint("a finite number above 0", lambda value: _is_number(value) and 0 < value < inf)
POSITIVE_INTEGER = Constraint("an integer of at least 1", lambda value: _is_integer(value) and value >= 1)
PROPORTION = Constraint("a number in the range [0, 1]", lambda value: _is_number(value) and 0 <= value <= 1)
POSITIVE_PROPORTION = Constraint(
    "a number in the range (0, 1]", lambda value: _is_number(value) and 0 < value <= 1
)
RANDOM_STATE = Constraint(
    "None, a RandomState or an integer in the range [0, 2**32)",
    lambda value: isinstance(value, RandomState | None) or (_is_integer(value) and 0 <= value < 2**32),
)

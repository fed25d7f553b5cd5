"""The base class, field types and validators that all config sections share."""

import re
from collections.abc import Collection
from itertools import product
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from sitestack.errors.messages import format_suggestion


def split_list(value: Any) -> Any:
    """Split a string `value` at whitespace, commas and semicolons. Return any other `value` unchanged."""
    if not isinstance(value, str):
        return value
    return [word for word in re.split(r"[\s,;]+", value) if word]


Name = Annotated[str, StringConstraints(pattern=r"^\w+$")]
WordList = Annotated[tuple[str, ...], BeforeValidator(split_list)]
# Candidate values by parameter name.
Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]


class ConfigSection(BaseModel):
    """An immutable group of settings that rejects an unknown key with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    suggestion = format_suggestion(str(key), cls.model_fields)
                    raise ValueError(f"there is no setting '{key}'. {suggestion}")
        return values


def expand_grid(grid: Grid) -> list[dict[str, Any]]:
    """Return every combination of the values in `grid`. An empty grid has one, which is empty."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def build_name_validator(kind: str, names: Collection[str]) -> AfterValidator:
    """Return a validator that accepts the members of `names`, and calls any other value an unknown `kind`.

    `names` is read at validation time, so entries that are added to a registry later are accepted.
    """

    def check_name(name: str) -> str:
        if name not in names:
            raise ValueError(f"there is no {kind} '{name}'. {format_suggestion(name, names)}")
        return name

    return AfterValidator(check_name)


def build_learner_validator(names: Collection[str]) -> AfterValidator:
    """Return a validator that accepts the learners in `names`."""
    return build_name_validator("learner", names)

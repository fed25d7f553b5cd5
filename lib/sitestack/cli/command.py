"""Extends Typer commands: rejects repeated options, and adds the options for the fields of `api.Columns`."""

import inspect
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer.core import TyperCommand

from sitestack import api
from sitestack.cli.options import build_option
from sitestack.errors import InputError

Command = Callable[..., None]

SiteColumnOption = Annotated[
    str | None, build_option("--site-column", "NAME", "The column of web addresses.")
]
EncodingOption = Annotated[
    str | None,
    build_option("--encoding", "NAME", "The encoding of tables that are not UTF-8, such as windows-1252."),
]
SheetOption = Annotated[
    str | None, build_option("--sheet", "NAME", "The sheet to read, in a workbook with several.")
]
# The option for each field of `api.Columns`.
COLUMN_OPTIONS: dict[str, Any] = {
    "site": SiteColumnOption,
    "id": Annotated[str | None, build_option("--id-column", "NAME", "The column of unit ids.")],
    "label": Annotated[str | None, build_option("--label-column", "NAME", "The column of labels.")],
    "fold": Annotated[
        str | None,
        build_option(
            "--fold-column", "NAME", "The column of the labels that assigns cross-validation folds."
        ),
    ],
    "group": Annotated[
        str | None,
        build_option("--group-column", "NAME", "Sites with the same value in this column share a fold."),
    ],
    "positive": Annotated[
        str | None,
        build_option("--positive", "LABEL", "The positive class. All other labels form one negative class."),
    ],
    "negative": Annotated[
        list[str] | None,
        build_option("--negative", "LABEL", "A label of the negative class. May be repeated."),
    ],
    "encoding": EncodingOption,
    "sheet": SheetOption,
    "units_sheet": Annotated[
        str | None, build_option("--units-sheet", "NAME", "The sheet of --units, if it differs from --sheet.")
    ],
}
UNITS_FIELDS = ("site", "id", "encoding", "sheet")
LABELS_FIELDS = ("site", "id", "label", "encoding", "sheet", "units_sheet")
TRAINING_FIELDS = (*LABELS_FIELDS, "fold", "group", "positive")


class StrictCommand(TyperCommand):
    """A command on which an option that takes one value may be given only once."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args` into the context `ctx`, or raise `InputError` if such an option is repeated."""
        _, _, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and not parameter.multiple and not getattr(parameter, "is_flag", False):
                raise InputError(f"{parameter.opts[0]} is given {count} times, and it takes one value.")
        return super().parse_args(ctx, args)


def with_column_options(*field_names: str) -> Callable[[Command], Command]:
    """Replace a command's parameter `columns` by the options for the `field_names` of `api.Columns`.

    The command is called with a `Columns` of those options. The annotation and default of `columns` are
    never evaluated, so `Columns` can be imported for type checking only.
    """

    def decorate_command(command: Command) -> Command:
        @wraps(command)
        def run_command(**arguments: Any) -> None:
            values = {name: arguments.pop(f"columns_{name}") for name in field_names}
            explicit_values = {name: value for name, value in values.items() if value is not None}
            command(**arguments, columns=api.Columns(**explicit_values))

        parameters = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != "columns"
        ]
        parameters += [
            inspect.Parameter(
                f"columns_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
            for name, annotation in COLUMN_OPTIONS.items()
            if name in field_names
        ]
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return decorate_command

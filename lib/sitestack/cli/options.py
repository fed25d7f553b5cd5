"""The Typer application, and the options that several commands share."""

from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Classify company websites from WARC crawls.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def build_option(name: str, metavar: str, description: str) -> Any:
    """Return the Typer option `name`, whose value is shown as `metavar`. `description` states any default."""
    return typer.Option(name, metavar=metavar, help=description, show_default=False)


OUT_HELP = "The output: a .csv or .parquet file, or a catalog.schema.table."
UNITS_HELP = "A table of companies with their web addresses."

InputsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...", help="Archives, directories, glob patterns, lists of paths or tables of pages."
    ),
]
WorkspaceOption = Annotated[
    str, build_option("--workspace", "W", "A directory or a catalog.schema for the Delta tables.")
]
LabelsOption = Annotated[
    str, build_option("--labels", "FILE", "A table of web addresses or unit ids, and their labels.")
]
UnitsOption = Annotated[str | None, build_option("--units", "FILE", UNITS_HELP)]
OutOption = Annotated[str | None, build_option("--out", "FILE", OUT_HELP)]
TargetCrawlOption = Annotated[
    str, build_option("--crawl", "NAME", "The crawl to add the pages to. Default: main.")
]
CrawlsOption = Annotated[
    list[str] | None,
    build_option("--crawl", "NAME", "The crawl to read. May be repeated. Default: the one ingested last."),
]
ConfigOption = Annotated[str, build_option("--config", "NAME", "A preset or a YAML file. Default: default.")]
OverridesOption = Annotated[
    list[str] | None, build_option("--set", "KEY=VALUE", "Override one config value. May be repeated.")
]
BaseUrlOption = Annotated[
    str | None, build_option("--base-url", "URL", "The prefix of the relative paths in a list of paths.")
]

"""The commands that crawl, ingest, train, predict and export, and those that set up an installation."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sitestack import api
from sitestack.cli.command import (
    TRAINING_FIELDS,
    UNITS_FIELDS,
    EncodingOption,
    SheetOption,
    SiteColumnOption,
    StrictCommand,
    with_column_options,
)
from sitestack.cli.console import print_result
from sitestack.cli.options import (
    OUT_HELP,
    UNITS_HELP,
    BaseUrlOption,
    ConfigOption,
    CrawlsOption,
    InputsArgument,
    LabelsOption,
    OutOption,
    OverridesOption,
    TargetCrawlOption,
    UnitsOption,
    WorkspaceOption,
    app,
    build_option,
)
from sitestack.errors import InputError
from sitestack.utils.scratch import get_scratch_directory

# Modules that import NumPy, Arrow or Spark are imported inside the commands, so that --help is quick.
if TYPE_CHECKING:
    from sitestack.api import Columns, RunResult, Trained


def _print_training_results(result: "Trained | RunResult") -> None:
    from sitestack.reporting.training_text import format_training_results

    print_result("\n" + format_training_results(result.metrics, result.config, result.rules))


@app.command(cls=StrictCommand)
@with_column_options(*TRAINING_FIELDS)
def run(
    inputs: InputsArgument,
    workspace: WorkspaceOption,
    labels: LabelsOption,
    model: Annotated[
        str | None,
        build_option(
            "--model", "DIR", "The directory to save the model in. Default: W/models/<label column>."
        ),
    ] = None,
    out: OutOption = None,
    config: ConfigOption = "default",
    overrides: OverridesOption = None,
    crawl: TargetCrawlOption = "main",
    units: UnitsOption = None,
    base_url: BaseUrlOption = None,
    *,
    columns: "Columns",
) -> None:
    """Ingest a crawl, train a model, and predict every site."""
    result = api.run(
        None, inputs, workspace=workspace, labels=labels, model=model, out=out, crawl=crawl, units=units,
        columns=columns, base_url=base_url, config=config, overrides=overrides or (),
    )  # fmt: skip
    _print_training_results(result)


@app.command(cls=StrictCommand)
def crawl(
    units: Annotated[str, typer.Argument(help=UNITS_HELP)],
    out: Annotated[
        str, build_option("--out", "DIR", "The directory for the WARC files. A crawl in it is resumed.")
    ],
    site_column: SiteColumnOption = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    config: ConfigOption = "default",
    overrides: OverridesOption = None,
    allow_private: Annotated[
        bool, typer.Option("--allow-private", help="Also crawl private and loopback addresses.")
    ] = False,
) -> None:
    """Fetch each unit's home page and linked pages into WARC files."""
    from sitestack.config.loader import load_config

    crawl_config = load_config(config, overrides or ())
    network_overrides = {"crawl.allowed_networks": ["0.0.0.0/0", "::/0"]} if allow_private else {}
    api.crawl(
        units,
        out=out,
        site_column=site_column,
        config=crawl_config,
        overrides=network_overrides,
        encoding=encoding,
        sheet=sheet,
    )


@app.command(cls=StrictCommand)
@with_column_options(*UNITS_FIELDS)
def ingest(
    inputs: InputsArgument,
    workspace: WorkspaceOption,
    crawl: TargetCrawlOption = "main",
    units: UnitsOption = None,
    base_url: BaseUrlOption = None,
    config: ConfigOption = "default",
    overrides: OverridesOption = None,
    *,
    columns: "Columns",
) -> None:
    """Parse archives and tables of pages into a workspace."""
    api.ingest(
        None, inputs, workspace=workspace, crawl=crawl, units=units, columns=columns,
        base_url=base_url, config=config, overrides=overrides or (),
    )  # fmt: skip


@app.command(cls=StrictCommand)
@with_column_options(*TRAINING_FIELDS)
def train(
    workspace: WorkspaceOption,
    labels: LabelsOption,
    model: Annotated[str, build_option("--model", "DIR", "The directory to save the model in.")],
    config: ConfigOption = "default",
    overrides: OverridesOption = None,
    crawl: CrawlsOption = None,
    units: UnitsOption = None,
    *,
    columns: "Columns",
) -> None:
    """Train, evaluate and save a model on the labeled sites."""
    trained = api.train(
        None, workspace=workspace, labels=labels, model=model, crawl=crawl or (), units=units,
        columns=columns, config=config, overrides=overrides or (),
    )  # fmt: skip
    _print_training_results(trained)


@app.command(cls=StrictCommand)
@with_column_options(*UNITS_FIELDS)
def predict(
    workspace: WorkspaceOption,
    model: Annotated[list[str], build_option("--model", "DIR", "A model directory. May be repeated.")],
    out: OutOption = None,
    crawl: CrawlsOption = None,
    units: UnitsOption = None,
    top_terms: Annotated[
        int, build_option("--top-terms", "N", "Add the N terms that contribute most to each label.")
    ] = 0,
    top_classes: Annotated[
        bool, typer.Option("--top-classes", help="Add the three most probable classes.")
    ] = False,
    min_scored: Annotated[
        float,
        build_option(
            "--min-scored", "SHARE", "Fail without publishing if a smaller share of units gets a label."
        ),
    ] = 0,
    *,
    columns: "Columns",
) -> None:
    """Predict a label and probabilities for every site or unit."""
    api.predict(
        None, workspace=workspace, model=model, crawl=crawl or (), units=units, columns=columns, out=out,
        top_terms=top_terms, top_classes=top_classes, min_scored=min_scored,
    )  # fmt: skip


@app.command(cls=StrictCommand)
@with_column_options(*TRAINING_FIELDS)
def compare(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT]...", help="Crawl files to ingest first, or a table of texts."),
    ] = None,
    workspace: Annotated[
        str | None,
        build_option(
            "--workspace", "W", "A directory or a catalog.schema. Default with INPUT: a temporary directory."
        ),
    ] = None,
    labels: Annotated[
        str | None, build_option("--labels", "FILE", "A table of labels. Default: INPUT, if it is one table.")
    ] = None,
    out: OutOption = None,
    report: Annotated[
        str | None,
        build_option(
            "--report",
            "FILE",
            "The HTML report. Default: report.html beside --out, in W, or in the working directory.",
        ),
    ] = None,
    config: ConfigOption = "default",
    overrides: OverridesOption = None,
    crawl: CrawlsOption = None,
    units: UnitsOption = None,
    base_url: BaseUrlOption = None,
    *,
    columns: "Columns",
) -> None:
    """Evaluate base models and stacks on the same nested folds.

    The results include the base models' correlations, and every pair of them under every meta-learner.
    """
    from sitestack.reporting.comparison_text import format_comparison

    if not workspace and not inputs:
        raise InputError("Give --workspace, or INPUT to read.")
    # Resolving this name reports a missing PySpark, on which the import below would fail.
    compare_models = api.compare
    if not workspace and not report:
        from sitestack.api._compare import get_default_report_path

        # The report must not be written in the temporary workspace, which is deleted.
        report = get_default_report_path(out, None)
    with tempfile.TemporaryDirectory(dir=get_scratch_directory()) as temporary_workspace:
        comparison = compare_models(
            None, inputs or (), workspace=workspace or temporary_workspace, labels=labels, out=out,
            report=report, crawl=crawl or (), units=units, columns=columns, base_url=base_url, config=config,
            overrides=overrides or (),
        )  # fmt: skip
    text = format_comparison(
        comparison.metrics,
        comparison.config,
        comparison.rules,
        comparison.rows,
        comparison.correlation_matrix,
    )
    print_result(f"\n{text}")
    if not out:
        print_result("\nUse --out to write all metrics to a file.")


@app.command(cls=StrictCommand)
def export(
    table: Annotated[
        str,
        typer.Argument(
            help="One of predictions, pages, files, units, views, features, terms, rules, meta, searches, "
            "comparisons and runs."
        ),
    ],
    workspace: WorkspaceOption,
    out: Annotated[str, build_option("--out", "FILE", OUT_HELP)],
    crawl: CrawlsOption = None,
    model: Annotated[
        str | None,
        build_option("--model", "NAME|DIR", "Export only the rows of the model with this name or directory."),
    ] = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Write predictions as stored, even if they are out of date.")
    ] = False,
) -> None:
    """Write a table of the workspace to a file or a catalog table."""
    api.export(
        None, table, workspace=workspace, out=out, crawl=crawl or (), model=model, allow_stale=allow_stale
    )


@app.command(cls=StrictCommand)
def demo(directory: Annotated[Path, typer.Argument(help="The directory to write into.")]) -> None:
    """Write a synthetic crawl of invented companies, their list, and labels for some of them."""
    from sitestack.demo.sites import write_demo

    firms = write_demo(directory)
    print_result(
        f"Wrote a synthetic crawl of {len(firms)} invented company sites to {directory}/crawl,\n"
        f"their list to {directory}/companies.csv, and labels with 5% noise to {directory}/labels.csv.\n"
        "Metrics on synthetic data say nothing about real sites."
    )


@app.command(cls=StrictCommand)
def prepare() -> None:
    """Download jars and fill caches, so that commands start faster."""
    api.prepare()


nlp_app = typer.Typer(
    help="Build Spark NLP pipelines for use in views.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(nlp_app, name="nlp")
PipelineOutOption = Annotated[str, build_option("--out", "DIR", "A new directory to save the pipeline in.")]


@nlp_app.command("tagger", cls=StrictCommand)
def train_tagger(
    treebanks: Annotated[
        list[str], typer.Argument(metavar="TREEBANK...", help="CoNLL-U files, plain or .gz.")
    ],
    out: PipelineOutOption,
) -> None:
    """Train a part-of-speech tagger, and save a pipeline that finds noun phrases."""
    api.train_tagger(None, treebanks, out=out)


@nlp_app.command("entities", cls=StrictCommand)
def convert_entity_model(
    model: Annotated[
        str, typer.Argument(help="A model name on Hugging Face, such as dslim/bert-base-NER, or a directory.")
    ],
    out: PipelineOutOption,
) -> None:
    """Convert a BERT model into a pipeline that finds named entities."""
    api.convert_entity_model(None, model, out=out)

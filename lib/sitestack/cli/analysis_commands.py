"""The commands that analyze a trained model's predictions: `explain`, `estimate`, `review` and `drift`.

Formatters that depend on Polars are imported inside the commands, so that --help starts quickly.
"""

from typing import Annotated

import typer

from sitestack import api
from sitestack.cli.command import LABELS_FIELDS, UNITS_FIELDS, StrictCommand, with_column_options
from sitestack.cli.console import print_result
from sitestack.cli.option_names import to_option_names
from sitestack.cli.options import CrawlsOption, OutOption, UnitsOption, WorkspaceOption, app, build_option
from sitestack.reporting.estimate_text import format_estimates

ModelOption = Annotated[str, build_option("--model", "DIR", "The model's directory.")]
DRIFT_EXIT_CODE = 3


@app.command(cls=StrictCommand)
@with_column_options(*UNITS_FIELDS)
def explain(
    site: Annotated[str, typer.Argument(help="A URL of the site, or the id of a unit.")],
    workspace: WorkspaceOption,
    model: ModelOption,
    out: OutOption = None,
    crawl: CrawlsOption = None,
    units: UnitsOption = None,
    *,
    columns: "api.Columns",
) -> None:
    """Show the base models, terms and pages that determine one site's label."""
    from sitestack.reporting.explanation_text import format_explanation

    explanation = api.explain(
        None, site, workspace=workspace, model=model, crawl=crawl or (), units=units, columns=columns, out=out
    )
    print_result(f"\n{format_explanation(explanation)}")


@app.command(cls=StrictCommand)
@with_column_options(*LABELS_FIELDS, "negative")
def estimate(
    workspace: WorkspaceOption,
    model: ModelOption,
    labels: Annotated[
        str, build_option("--labels", "FILE", "A table of the sample's labels, as they were drawn.")
    ],
    sample: Annotated[
        str,
        build_option(
            "--sample", "random|by-class", "How the labels were drawn: from all units, or within each class."
        ),
    ],
    units: UnitsOption = None,
    by: Annotated[
        str | None, build_option("--by", "NAME", "The column of the units that defines the groups.")
    ] = None,
    weight_column: Annotated[
        str | None, build_option("--weight-column", "NAME", "The column of sampling weights, or 'none'.")
    ] = None,
    stratum_column: Annotated[
        str | None, build_option("--stratum-column", "NAME", "The column of sampling strata, or 'none'.")
    ] = None,
    decimal: Annotated[
        str | None, build_option("--decimal", "point|comma", "The decimal separator of the weights.")
    ] = None,
    labels_crawl: Annotated[
        str | None, build_option("--labels-crawl", "NAME", "The crawl whose time the labels describe.")
    ] = None,
    out: OutOption = None,
    crawl: CrawlsOption = None,
    *,
    columns: "api.Columns",
) -> None:
    """Estimate each class's share of the population, with a confidence interval."""
    estimates = api.estimate(
        None,
        workspace=workspace,
        model=model,
        labels=labels,
        sample=sample,
        units=units,
        by=by,
        design=api.SurveyColumns(weight_column, stratum_column, decimal),
        crawl=crawl or (),
        columns=columns,
        out=out,
        labels_crawl=labels_crawl,
    )
    rows = [row.asDict() for row in estimates.collect()]
    print_result(to_option_names(format_estimates(rows, by)))


@app.command(cls=StrictCommand)
@with_column_options(*UNITS_FIELDS)
def review(
    workspace: WorkspaceOption,
    model: ModelOption,
    out: Annotated[
        str, build_option("--out", "FILE", "The .xlsx or .csv file to create. It must not exist.")
    ],
    count: Annotated[
        int, build_option("--count", "N", "The number of unlabeled sites to suggest. Default: 100.")
    ] = 100,
    crawl: CrawlsOption = None,
    units: UnitsOption = None,
    *,
    columns: "api.Columns",
) -> None:
    """Write a spreadsheet of likely label errors, and of the most useful sites to label."""
    api.review(
        None,
        workspace=workspace,
        model=model,
        out=out,
        count=count,
        crawl=crawl or (),
        units=units,
        columns=columns,
    )


@app.command(cls=StrictCommand)
@with_column_options(*UNITS_FIELDS)
def drift(
    workspace: WorkspaceOption,
    model: ModelOption,
    crawl: CrawlsOption = None,
    since: Annotated[
        list[str] | None,
        build_option(
            "--since", "NAME", "The earlier crawl to list label changes from. Default: the training crawl."
        ),
    ] = None,
    out: Annotated[
        str | None, build_option("--out", "FILE", "The file or table for the sites whose label changed.")
    ] = None,
    max_distance: Annotated[
        float,
        build_option("--max-distance", "SHARE", "The largest distance that is not drift. Default: 0.05."),
    ] = 0.05,
    units: UnitsOption = None,
    *,
    columns: "api.Columns",
) -> None:
    """Compare a crawl with the model's training crawl. The exit code is 3 if it has drifted."""
    from sitestack.reporting.drift_text import format_shifts

    result = api.drift(
        None,
        workspace=workspace,
        model=model,
        crawl=crawl or (),
        since=since or (),
        max_distance=max_distance,
        units=units,
        columns=columns,
        out=out,
    )
    print_result(format_shifts(result.shifts, max_distance))
    if result.is_drifted:
        raise typer.Exit(DRIFT_EXIT_CODE)

"""The `crawl` command."""

import logging
from collections import Counter
from pathlib import Path

from sitestack.config import Config
from sitestack.config.loader import Overrides, load_config
from sitestack.crawler.outcomes import Outcome, read_outcomes, write_outcomes_file
from sitestack.crawler.process import check_crawl_dependencies, run_crawl_process
from sitestack.crawler.seeds import build_seeds
from sitestack.datasets.addresses import repair_addresses
from sitestack.datasets.columns import find_address_column
from sitestack.datasets.tables.formats import TableOptions, parse_table
from sitestack.datasets.tables.summary_rows import drop_summary_rows
from sitestack.errors import InputError
from sitestack.errors.credentials import redact_location
from sitestack.io import storage

logger = logging.getLogger(__name__)


def crawl(
    units: storage.Location,
    *,
    out: storage.Location,
    site_column: str | None = None,
    config: storage.Location | Config = "default",
    overrides: Overrides = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Outcome]:
    """Crawl the websites of a list of units into WARC files. No Spark session is needed.

    Calling it again with the same `out` resumes an interrupted crawl, and retries the sites whose failure may
    be transient.

    Args:
        units: A table file with a column of web addresses. No other column is stored or sent.
        out: A local directory for the WARC files and crawl-outcomes.csv. It is created if necessary.
        site_column: The column of web addresses. None detects it.
        config: A preset name, a YAML file or a `Config`. Its `crawl` section sets the limits.
        overrides: Config values that replace those of `config`, as "key=value" strings or a mapping.
        encoding: The encoding of `units`, if it is not valid UTF-8.
        sheet: The sheet to read, if `units` is a workbook with several tables.

    Returns:
        One dict per distinct site, in the order of `units`, with the keys `site`; `status`, "ok" or why the
        home page could not be fetched; `home`, the final URL of the home page; `pages` and `images`, the
        numbers fetched; `screenshot`, whether one was stored; `stopped_by`, why the crawl of the site ended
        early; and `missed`, the number of other failed requests by reason.

    Raises:
        InputError: An argument is invalid, another crawl is writing to `out`, or no site returned a page.
        SetupError: A required package or the browser is not installed, or the crawler process exited early.
    """
    config = load_config(config, overrides)
    check_crawl_dependencies(config)
    output_directory = _resolve_output_directory(out)
    raw_addresses = _read_addresses(units, site_column, encoding, sheet)
    seeds, site_keys, skipped_row_counts = build_seeds(raw_addresses)
    if not seeds:
        raise InputError(
            f"No column of {redact_location(str(units))} holds web addresses. Specify one with `site_column`."
        )

    run_crawl_process(seeds, site_keys, config, output_directory)

    outcomes_by_site = read_outcomes(output_directory)
    outcomes_path = write_outcomes_file(output_directory, outcomes_by_site)
    outcomes = [outcomes_by_site[seed.site] for seed in seeds]
    summary = _format_summary(outcomes, skipped_row_counts, outcomes_path)
    if not any(outcome["pages"] for outcome in outcomes):
        raise InputError(f"No site returned a page. {summary}")
    logger.info(summary)
    return outcomes


def _resolve_output_directory(out: storage.Location) -> Path:
    if storage.is_local(out):
        path = Path(storage.make_absolute(out))
        if not path.is_file():
            return path
    raise InputError(f"`out` must be a local directory, and {redact_location(str(out))} is not one.")


def _read_addresses(
    units: storage.Location, site_column: str | None, encoding: str | None, sheet: str | None
) -> list[str]:
    options = TableOptions(
        encoding, sheet, is_sheet_required=True, sheet_parameter="sheet", encoding_parameter="encoding"
    )
    table = drop_summary_rows(parse_table(redact_location(str(units)), storage.read_bytes(units), options))
    address_column = find_address_column(table, site_column, parameter_name="site_column")
    return repair_addresses(table.columns[address_column]) if address_column else []


def _format_summary(outcomes: list[Outcome], skipped_row_counts: Counter[str], outcomes_path: Path) -> str:
    status_counts = Counter(outcome["status"] for outcome in outcomes)
    page_count = sum(outcome["pages"] for outcome in outcomes)
    image_count = sum(outcome["images"] for outcome in outcomes)
    lines = [f"Sites: {len(outcomes):,}. Pages: {page_count:,}. Images: {image_count:,}."]
    lines += [f"  {status}: {count:,}" for status, count in status_counts.most_common()]
    lines += [f"  Rows with {reason}: {count:,}" for reason, count in skipped_row_counts.most_common()]
    if status_counts["private_address"]:
        lines.append("Private addresses are crawled only with `crawl.allowed_networks`.")
    lines.append(f"Each site's outcome is in {outcomes_path}")
    return "\n".join(lines)

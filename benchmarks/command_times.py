"""Times every command on a small and a large input, from the command line and in a running Spark session."""

from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.harness import (
    build_parser,
    enable_progress_logging,
    open_work_directory,
    print_table,
    time_call,
)
from benchmarks.processes import monitor_command
from benchmarks.synthetic_sites import get_host, write_labels, write_sites
from sitestack import api
from sitestack.spark.session import get_session
from tests.helpers.http_server import MockSite

CRAWL_OVERRIDES = {"crawl.delay_seconds": 0, "crawl.allowed_networks": "127.0.0.0/25"}


@dataclass(frozen=True)
class Sizes:
    """One input. `crawl` fetches `served_site_count` sites, and the other commands read `site_count`."""

    name: str
    site_count: int
    label_count: int
    served_site_count: int
    fold_count: int = 5


INPUT_SIZES = (Sizes("small", 500, 200, 4), Sizes("large", 50_000, 3_000, 120))


@contextmanager
def serve_sites(units_path, site_count):
    """Serve `site_count` sites of 20 pages on loopback, and write their URLs to the CSV file `units_path`."""
    pages = {f"/{index}": f"<p>Page {index}" + " of a family business" * 200 for index in range(19)}
    home_page = "".join(f"<a href={path}>Section</a>" for path in pages)
    servers = [MockSite(index + 2, {"/": home_page, **pages}) for index in range(site_count)]
    try:
        units_path.write_text("website\n" + "".join(f"{server.url}\n" for server in servers))
        yield
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()


def time_command_line(command_name, arguments, options, overrides):
    """Return the seconds that a command takes in a new process."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += [f"--set={key}={value}" for key, value in overrides.items()]
    return monitor_command(command_name, *arguments, *flags).seconds


def time_api_call(command_name, arguments, options, overrides):
    """Return the seconds that a command takes in this process, excluding Spark's startup."""
    if command_name != "crawl":
        arguments = [get_session(), *arguments]
    if overrides:
        options = {**options, "overrides": overrides}
    _, seconds = time_call(getattr(api, command_name), *arguments, **options)
    return seconds


def time_commands(time_command, crawl_directory, directory, sizes):
    """Return the seconds of each command by `time_command`, with outputs in the new `directory`."""
    directory.mkdir()
    units_path = directory / "units.csv"
    # The servers stop after the crawl, because their polling would slow the other commands.
    with serve_sites(units_path, sizes.served_site_count):
        seconds = {
            "crawl": time_command("crawl", [units_path], {"out": directory / "fetched"}, CRAWL_OVERRIDES)
        }

    workspace = {"workspace": directory / "workspace"}
    model = workspace | {"model": directory / "model"}
    labels = {"labels": write_labels(directory / "labels.csv", sizes.label_count)}
    output = {"out": directory / "out.csv"}
    training_overrides = {"folds": sizes.fold_count}
    calls = {
        "ingest": ("ingest", [crawl_directory], workspace, {}),
        "train": ("train", [], model | labels, training_overrides),
        "predict": ("predict", [], model | output, {}),
        "predict again": ("predict", [], model | output, {}),
        "explain": ("explain", [get_host(0)], model, {}),
        "estimate": ("estimate", [], model | labels | {"sample": "random"}, {}),
        "review": ("review", [], model | {"out": directory / "review.csv"}, {}),
        "drift": ("drift", [], model, {}),
        "export pages": ("export", ["pages"], workspace | output, {}),
        "compare": ("compare", [], workspace | labels, training_overrides),
    }
    for description, call in calls.items():
        seconds[description] = time_command(*call)
    return seconds


def main(work_directory, input_sizes=INPUT_SIZES):
    """Print and return a row for each command, with its seconds by interface and each of `input_sizes`."""
    rows = {}
    formats = {}
    for interface, time_command in (("command line", time_command_line), ("Python", time_api_call)):
        for sizes in input_sizes:
            crawl_directory = write_sites(work_directory / sizes.name, sizes.site_count)
            directory = work_directory / f"{sizes.name}-{time_command.__name__}"
            column_name = f"{interface}, {sizes.name}"
            formats[column_name] = ".1f"
            for description, seconds in time_commands(
                time_command, crawl_directory, directory, sizes
            ).items():
                print(f"{column_name}: {description}: {seconds:.1f} s")
                rows.setdefault(description, {"command": description})[column_name] = seconds
    print("Time in seconds")
    print_table(rows.values(), formats)
    return list(rows.values())


if __name__ == "__main__":
    build_parser(__doc__, reads_data=False).parse_args()
    enable_progress_logging()
    with open_work_directory() as work_directory:
        main(work_directory)

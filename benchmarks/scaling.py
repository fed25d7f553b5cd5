"""Measures time and memory as the numbers of sites, files and labels grow. Every time includes startup.

The generated crawls are cached in WORK, if it is given.
"""

import math
from dataclasses import dataclass

from benchmarks.harness import build_parser, open_work_directory, print_table
from benchmarks.processes import monitor_command
from benchmarks.synthetic_sites import SITES_PER_FILE, write_labels, write_sites

NAIVE_BAYES_CONFIG = """
views: {text: {fields: [title, text]}}
base_models: {words: {view: text, learner: multinomial_nb, ngrams: [1, 2]}}
baseline: false
"""


@dataclass(frozen=True)
class Sizes:
    """`default` is trained on the medium crawl, and naive Bayes on the large one."""

    medium_site_count: int = 100_000
    large_site_count: int = 1_000_000
    sites_per_file: int = SITES_PER_FILE
    sites_per_small_file: int = 10
    default_label_counts: tuple[int, ...] = (2_000, 20_000)
    naive_bayes_label_counts: tuple[int, ...] = (20_000, 200_000)
    fold_count: int = 5


DEFAULT_SIZES = Sizes()


def generate_commands(work_directory, scratch_directory, sizes):
    """Yield the description and the command line of each measurement, after writing its input files."""
    crawl_shapes = {
        "one-file": (sizes.medium_site_count, sizes.medium_site_count),
        "small-files": (sizes.medium_site_count, sizes.sites_per_small_file),
        "medium": (sizes.medium_site_count, sizes.sites_per_file),
        "large": (sizes.large_site_count, sizes.sites_per_file),
    }
    for crawl_name, (site_count, sites_per_file) in crawl_shapes.items():
        write_sites(work_directory / crawl_name, site_count, sites_per_file)
    workspace_options = {
        name: f"--workspace={scratch_directory / f'{name}-workspace'}" for name in crawl_shapes
    }

    for crawl_name, (site_count, sites_per_file) in crawl_shapes.items():
        file_count = math.ceil(site_count / sites_per_file)
        files = "one file" if file_count == 1 else f"{file_count:,} files"
        arguments = ["ingest", work_directory / crawl_name, workspace_options[crawl_name]]
        yield f"ingest {site_count:,} sites in {files}", arguments

    naive_bayes_path = scratch_directory / "naive-bayes.yaml"
    naive_bayes_path.write_text(NAIVE_BAYES_CONFIG)
    for config_name, config, crawl_name, label_counts in (
        ("default", "default", "medium", sizes.default_label_counts),
        ("naive Bayes", naive_bayes_path, "large", sizes.naive_bayes_label_counts),
    ):
        for label_count in label_counts:
            labels_path = write_labels(scratch_directory / "labels.csv", label_count)
            model_directory = scratch_directory / f"{crawl_name}-{label_count}"
            arguments = [
                "train",
                workspace_options[crawl_name],
                f"--config={config}",
                f"--set=folds={sizes.fold_count}",
                f"--labels={labels_path}",
                f"--model={model_directory}",
            ]
            yield f"train {config_name} on {label_count:,} sites", arguments

    model_directory = scratch_directory / f"medium-{sizes.default_label_counts[0]}"
    for crawl_name in ("medium", "large"):
        site_count, _ = crawl_shapes[crawl_name]
        output_path = scratch_directory / f"{crawl_name}.csv"
        arguments = [
            "predict",
            workspace_options[crawl_name],
            f"--model={model_directory}",
            f"--out={output_path}",
        ]
        yield f"predict {site_count:,} sites", arguments


def main(work_directory, scratch_directory, sizes=DEFAULT_SIZES):
    """Print and return a row for each command. Workspaces and models are written in `scratch_directory`."""
    rows = []
    for description, arguments in generate_commands(work_directory, scratch_directory, sizes):
        usage = monitor_command(*arguments)
        print(f"{description}: {usage}")
        rows.append(
            {
                "command": description,
                "s": usage.seconds,
                "busy cores": usage.busy_cores,
                "driver, MB": usage.driver_mb,
                "Java, MB": usage.java_mb,
                "largest worker, MB": usage.largest_worker_mb,
            }
        )
    print_table(rows, {"s": ".0f", "busy cores": ".1f"})
    return rows


if __name__ == "__main__":
    args = build_parser(__doc__, reads_data=False, has_cache=True).parse_args()
    with (
        open_work_directory(args.work_directory) as work_directory,
        open_work_directory() as scratch_directory,
    ):
        main(work_directory, scratch_directory)

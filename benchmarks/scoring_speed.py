"""Times scoring a large crawl, and compares it with custom pipelines. Every time includes startup.

The generated crawls and the models are cached in WORK, if it is given.
"""

import re
import shutil
from dataclasses import dataclass

import numpy as np
from isal import igzip
from warcio.archiveiterator import ArchiveIterator

from benchmarks.harness import build_parser, enable_progress_logging, open_work_directory, print_table
from benchmarks.processes import run_module
from sitestack.demo.sites import build_warc_record
from sitestack.utils.progress import log_step

MAX_PAGES_PER_SITE = 500
TINY_FILE_COUNT = 2
# The Spark peer is slow, so it scores only this many files of the large crawl.
SUBSET_FILE_COUNT = 2
SINGLE_MODEL_CONFIG = """
views: {text: {fields: [title, text], pages: 50, max_characters: 50000}}
base_models: {words: {view: text, learner: linear_svm, ngrams: [1, 2]}}
"""
PEER_STEPS = ("score_crawl", "score_stored", "parse_crawl")
# Each is a job of sitestack, and the step of `scoring_peers` that it is compared with.
COMPARISONS = (
    ("single", "score_crawl"),
    ("stored", "score_stored"),
    ("default", "score_crawl"),
    ("default", "score_with_spark"),
    ("ingest", "parse_crawl"),
)


@dataclass(frozen=True)
class Sizes:
    """The time for the tiny crawl is the fixed cost. Each time is the mean of `round_count` runs."""

    page_count: int = 50_000
    file_count: int = 32
    tiny_page_count: int = 20
    round_count: int = 2
    fold_count: int = 5


DEFAULT_SIZES = Sizes()


def read_source_pages(data_directory):
    """Return the content type and the body of each response in homepages and shops."""
    pages = []
    paths = [*data_directory.glob("homepages/crawl/*.gz"), *data_directory.glob("shops/crawl/*.gz")]
    for path in sorted(paths):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    pages.append((record.http_headers["Content-Type"], record.content_stream().read()))
    return pages


def write_crawl(source_pages, page_count, file_count, directory):
    """Write random `source_pages`, each with a paragraph of random words. Site sizes follow Zipf's law."""
    rng = np.random.default_rng(0)
    site_sizes = rng.zipf(1.8, page_count).clip(max=MAX_PAGES_PER_SITE)
    site_indexes = np.repeat(np.arange(page_count), site_sizes)[:page_count]
    directory.mkdir(parents=True)
    for file_index, page_indexes in enumerate(np.array_split(np.arange(page_count), file_count)):
        with (directory / f"{file_index:02}.warc.gz").open("wb") as file:
            for page_index in page_indexes:
                content_type, html = source_pages[rng.integers(len(source_pages))]
                html = _insert_paragraph(html, rng.bytes(60).hex(" ", 3))
                site_index = site_indexes[page_index]
                is_home_page = page_index == 0 or site_indexes[page_index - 1] != site_index
                path = "" if is_home_page else f"page/{page_index}"
                response = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode() + html
                record = build_warc_record(f"https://www.firm-{site_index}.com/{path}", response)
                file.write(igzip.compress(record))


def _insert_paragraph(html, text):
    paragraph = f"<p>{text}</p>".encode()
    html, match_count = re.subn(rb"(?i)<body[^>]*>", rb"\g<0>" + paragraph, html, count=1)
    return html if match_count else html + paragraph


def time_peer(step, crawl_directory, work_directory):
    """Return the seconds that `step` of `scoring_peers` takes on `crawl_directory`."""
    with log_step(f"{step} on {crawl_directory.name}"):
        return run_module("benchmarks.scoring_peers", step, crawl_directory, work_directory).seconds


def prepare_inputs(data_directory, work_directory, sizes):
    """Write the crawls, the models of sitestack and the peers, and the peer's stored texts."""
    source_pages = read_source_pages(data_directory)
    write_crawl(source_pages, sizes.page_count, sizes.file_count, work_directory / "large")
    write_crawl(source_pages, sizes.tiny_page_count, TINY_FILE_COUNT, work_directory / "tiny")
    (work_directory / "subset").mkdir()
    for path in sorted((work_directory / "large").iterdir())[:SUBSET_FILE_COUNT]:
        shutil.copy(path, work_directory / "subset")

    training_crawl = data_directory / "homepages/crawl"
    config_path = work_directory / "single.yaml"
    config_path.write_text(SINGLE_MODEL_CONFIG)
    workspace_option = f"--workspace={work_directory / 'training'}"
    run_module("sitestack", "ingest", training_crawl, workspace_option)
    for model_name, config in (("single", config_path), ("default", "default")):
        run_module(
            "sitestack",
            "train",
            workspace_option,
            f"--labels={data_directory / 'homepages/labels.csv'}",
            "--label-column=company",
            "--set=baseline=false",
            f"--set=folds={sizes.fold_count}",
            f"--model={work_directory / model_name}",
            f"--config={config}",
        )
    time_peer("train_model", training_crawl, work_directory)
    time_peer("train_with_spark", training_crawl, work_directory)
    time_peer("store_texts", work_directory / "large", work_directory)
    time_peer("store_texts", work_directory / "tiny", work_directory)


def time_sitestack(crawl_directory, work_directory, scratch_directory):
    """Return the seconds of each job of sitestack on `crawl_directory`."""
    seconds = {}
    for job, model_name in (("single", "single"), ("stored", "single"), ("default", "default")):
        workspace = scratch_directory / f"{crawl_directory.name}-{model_name}"
        # This prevents `stored` from reusing the predictions of `single`.
        shutil.rmtree(workspace / "predictions", ignore_errors=True)
        arguments = [workspace, work_directory / model_name]
        if job != "stored":
            arguments.append(crawl_directory)
        run = run_module("benchmarks.scoring_job", *arguments)
        seconds[job] = run.seconds
        print(f"{job} on {crawl_directory.name}: {' '.join(run.stderr.split())}")
        if job == "single":
            seconds["ingest"] = float(re.search(r"ingested (\S+)", run.stdout)[1]) - run.start_time
    return seconds


def time_rounds(work_directory, scratch_directory, sizes):
    """Return the mean seconds of each job and peer step on the large crawl, and those on the tiny crawl."""
    rounds_by_crawl = {"large": [], "tiny": []}
    # The speed of a shared machine varies over time, so sitestack and the peers alternate.
    for round_index in range(sizes.round_count):
        for crawl_name, rounds in rounds_by_crawl.items():
            crawl_directory = work_directory / crawl_name
            seconds = time_sitestack(crawl_directory, work_directory, scratch_directory / str(round_index))
            for step in PEER_STEPS:
                seconds[step] = time_peer(step, crawl_directory, work_directory)
            rounds.append(seconds)
            print(f"{crawl_name}: " + ", ".join(f"{name} {value:.1f}" for name, value in seconds.items()))
    return _compute_mean_seconds(rounds_by_crawl["large"]), _compute_mean_seconds(rounds_by_crawl["tiny"])


def _compute_mean_seconds(rounds):
    return {name: np.mean([seconds[name] for seconds in rounds]) for name in rounds[0]}


def time_spark_peer(work_directory, sizes):
    """Return the Spark peer's seconds on the large crawl, extrapolated from a subset, and its fixed cost."""
    subset_seconds = time_peer("score_with_spark", work_directory / "subset", work_directory)
    fixed_seconds = time_peer("score_with_spark", work_directory / "tiny", work_directory)
    subset_page_count = sizes.page_count * SUBSET_FILE_COUNT / sizes.file_count
    seconds_per_page = (subset_seconds - fixed_seconds) / (subset_page_count - sizes.tiny_page_count)
    return fixed_seconds + seconds_per_page * (sizes.page_count - sizes.tiny_page_count), fixed_seconds


def build_comparison_row(job, peer_step, total_seconds, fixed_seconds, sizes):
    """Compare `job` with `peer_step`, from the seconds by name on the large crawl and on the tiny one."""
    variable_seconds = total_seconds[job] - fixed_seconds[job]
    peer_variable_seconds = total_seconds[peer_step] - fixed_seconds[peer_step]
    seconds_saved_per_page = (peer_variable_seconds - variable_seconds) / (
        sizes.page_count - sizes.tiny_page_count
    )
    break_even = "never"
    if seconds_saved_per_page > 0:
        extra_fixed_seconds = max(fixed_seconds[job] - fixed_seconds[peer_step], 0)
        break_even = f"{extra_fixed_seconds / seconds_saved_per_page:,.0f}"
    return {
        "comparison": f"{job} against {peer_step}",
        "sitestack, s": total_seconds[job],
        "peer, s": total_seconds[peer_step],
        "ratio": total_seconds[peer_step] / total_seconds[job],
        "fixed cost, s": fixed_seconds[job],
        "peer's fixed cost, s": fixed_seconds[peer_step],
        "ratio without fixed costs": peer_variable_seconds / variable_seconds,
        "faster from, pages": break_even,
    }


def main(data_directory, work_directory, scratch_directory, sizes=DEFAULT_SIZES):
    """Print and return a row for each of `COMPARISONS`. Workspaces are written in `scratch_directory`."""
    # `prepare_inputs` writes this file last.
    if not (work_directory / "tiny.pickle").exists():
        prepare_inputs(data_directory, work_directory, sizes)
    total_seconds, fixed_seconds = time_rounds(work_directory, scratch_directory, sizes)
    total_seconds["score_with_spark"], fixed_seconds["score_with_spark"] = time_spark_peer(
        work_directory, sizes
    )
    rows = [build_comparison_row(job, step, total_seconds, fixed_seconds, sizes) for job, step in COMPARISONS]
    print_table(rows)
    return rows


if __name__ == "__main__":
    args = build_parser(__doc__, has_cache=True).parse_args()
    enable_progress_logging()
    with (
        open_work_directory(args.work_directory) as work_directory,
        open_work_directory() as scratch_directory,
    ):
        main(args.data_directory, work_directory, scratch_directory)

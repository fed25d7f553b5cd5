"""The division of files into splits and tasks."""

import gzip
import io
from collections import Counter
from random import Random

import pytest

from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.ingest.file_splits import plan_commits
from sitestack.ingest.inputs import InputFile
from sitestack.web.captures import Capture
from sitestack.web.warc.archives import read_archive
from tests.helpers.ingest import MAX_PAGE_BYTES
from tests.helpers.pages import FETCH_TIME


def build_archive_variants(seed):
    """Return 60 records as gzip members, as corrupted gzip members, uncompressed, and as one gzip member."""
    random = Random(seed)
    blocks = [build_html_response("") + random.randbytes(random.randrange(30_000)) for _ in range(60)]
    # A nested archive contains many byte sequences that look like the start of a record.
    nested_urls = [f"https://www.firm{index // 4}.example/{index}" for index in range(42)]
    nested_members = [
        gzip.compress(build_warc_record(url, build_html_response(f"<p>{url}"))) for url in nested_urls
    ]
    blocks[30] = build_html_response("") + b"".join(nested_members * 15)
    records = [build_warc_record(f"http://a.example/{index}", block) for index, block in enumerate(blocks)]
    members = [gzip.compress(record, 0 if index == 30 else 1) for index, record in enumerate(records)]
    corrupted = bytearray(b"".join(members))
    for offset in random.sample(range(len(corrupted)), 4):
        corrupted[offset : offset + 20] = bytes(20)
    return [
        b"".join(members),
        bytes(corrupted[:-999]),
        b"".join(records),
        gzip.compress(b"".join(records), 1),
    ]


def count_results(data, split_index=0, split_count=1):
    return Counter(
        (result.offset, result.url, result.content) if isinstance(result, Capture) else str(result)
        for result in read_archive(io.BytesIO(data), MAX_PAGE_BYTES, split_index, split_count)
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_splits_of_an_archive_partition_its_results(seed):
    for data in build_archive_variants(seed):
        expected_results = count_results(data)
        for split_count in (2, 7, 40):
            split_results = [count_results(data, index, split_count) for index in range(split_count)]
            assert sum(split_results, Counter()) == expected_results
            assert max(sum("//a.example" in key[1] for key in results) for results in split_results) < 42


@pytest.mark.parametrize(
    ("file_sizes", "expected_split_counts"),
    [([10**9], [1] * 4), ([1000] * 10_000, [2500] * 4), ([1000], [1])],
    ids=["one large file", "many small files", "one small file"],
)
def test_splits_are_assigned_evenly_to_tasks(file_sizes, expected_split_counts):
    files = [InputFile(f"{index}.warc.gz", size, FETCH_TIME, "") for index, size in enumerate(file_sizes)]
    (tasks,) = plan_commits(files, task_count=4)
    assert [len(task) for task in tasks] == expected_split_counts

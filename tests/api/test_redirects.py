"""In `run`, the addresses of labels and units follow the redirects of their home pages."""

import json
import logging
from typing import NamedTuple

import pytest

from sitestack import api
from sitestack.demo.sites import build_html_response, build_warc_record, make_firm, write_crawl
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(30)]


class Case(NamedTuple):
    records: list[bytes]
    expected_site: str
    expected_status: str


def build_redirect(source, target, day=1):
    response = f"HTTP/1.1 301 Moved\r\nLocation: http://{target}\r\n\r\n".encode()
    return build_warc_record(f"http://{source}", response, date=f"2026-03-{day:02}T12:00:00Z")


def build_page(url, html=None):
    html = html or f"<p>This is {url}, a family business with fair prices and a friendly team."
    return build_warc_record(f"http://{url}", build_html_response(html))


def build_failure(url, http_status):
    return build_warc_record(f"http://{url}", b"HTTP/1.1 %d Sorry\r\n\r\n" % http_status)


# The keys are the addresses in the list of units.
CASES = {
    "old.example": Case(
        [
            build_redirect("old.example", "www.old.example"),
            build_redirect("www.old.example", "new.example"),
            build_page("new.example"),
        ],
        "new.example",
        "ok",
    ),
    "far.example/kontakt": Case(
        [
            build_redirect("far.example", "short.example/x"),
            build_redirect("short.example/x", "end.example"),
            build_page("end.example"),
        ],
        "end.example",
        "ok",
    ),
    "stale.example": Case(
        [
            build_page("stale.example"),
            build_redirect("stale.example", "fresh.example", day=9),
            build_page("fresh.example"),
        ],
        "fresh.example",
        "ok",
    ),
    "meta.example": Case(
        [
            build_page("meta.example", "<meta http-equiv=refresh content='0;url=http://real.example'>"),
            build_page("real.example"),
        ],
        "real.example",
        "ok",
    ),
    "mask.example": Case(
        [
            build_page("mask.example", "<frameset><frame src='http://inner.example/'>"),
            build_page("inner.example"),
        ],
        "inner.example",
        "ok",
    ),
    "f1.example": Case(
        [build_redirect("f1.example", "facebook.com/One"), build_page("facebook.com/One")],
        "facebook.com/one",
        "ok",
    ),
    "f2.example": Case(
        [
            build_redirect("f2.example", "facebook.com/Two"),
            build_redirect("facebook.com/Two", "facebook.com/login"),
            build_page("facebook.com/login"),
        ],
        "f2.example",
        "redirects_to_platform",
    ),
    "p1.example": Case(
        [build_redirect("p1.example", "host.example/p1"), build_page("host.example/p1")],
        "host.example/p1",
        "ok",
    ),
    "p2.example": Case(
        [build_redirect("p2.example", "host.example/p2"), build_page("host.example/p2")],
        "host.example/p2",
        "ok",
    ),
    "s1.example": Case(
        [build_redirect("s1.example", "dealer.example/?d=s1"), build_page("dealer.example/?d=s1")],
        "s1.example",
        "redirects_to_platform",
    ),
    "s2.example": Case(
        [build_redirect("s2.example", "dealer.example/?d=s2"), build_page("dealer.example/?d=s2")],
        "s2.example",
        "redirects_to_platform",
    ),
    "twin.pl": Case(
        [build_redirect("twin.pl", "twins.example"), build_page("twins.example")], "twins.example", "ok"
    ),
    "twin.de": Case([build_redirect("twin.de", "twins.example")], "twins.example", "ok"),
    "sold.example": Case(
        [build_page("sold.example/old"), build_redirect("sold.example", "sedo.com/search?d=sold")],
        "sold.example",
        "parked",
    ),
    "parked.example": Case(
        [build_page("parked.example", "This domain is for sale")], "parked.example", "parked"
    ),
    "gone.example": Case([build_failure("gone.example", 410)], "gone.example", "gone"),
    "down.example": Case([build_failure("down.example", 503)], "down.example", "error_page"),
    "loop.example": Case(
        [build_redirect("loop.example", "pool.example"), build_redirect("pool.example", "loop.example")],
        "loop.example",
        "error_page",
    ),
    "lost.example": Case(
        [build_redirect("lost.example", "uncrawled.example")], "lost.example", "not_crawled"
    ),
    "wall.example": Case(
        [build_redirect("wall.example", "consent.example"), build_page("wall.example/about")],
        "wall.example",
        "ok",
    ),
    "deep.example": Case(
        [build_page("deep.example"), build_redirect("deep.example/jobs", "new.example")],
        "deep.example",
        "ok",
    ),
    "outside.example": Case([build_redirect("outside.example", "inside.example")], "inside.example", "ok"),
    "inside.example": Case(
        [
            build_redirect("inside.example", "inside.example/a/b"),
            build_page("inside.example/a/b"),
            build_page("inside.example/k"),
        ],
        "inside.example",
        "ok",
    ),
}


@pytest.fixture(scope="module")
def run_directory(spark, tmp_path_factory):
    """The inputs and outputs of one `run` on all of CASES."""
    directory = tmp_path_factory.mktemp("redirects")
    write_crawl(FIRMS, directory / "crawl", files=1)
    records = [record for case in CASES.values() for record in case.records]
    records.append(build_page("unlisted.example"))
    # Reversed and interleaved, so that targets precede their redirects and are in other files.
    records.reverse()
    for file_index in range(2):
        (directory / f"crawl/{file_index}.warc").write_bytes(b"".join(records[file_index::2]))
    rows = [f"{address},no" for address in CASES] + [f"{firm.host},{firm.innovative}" for firm in FIRMS]
    (directory / "units.csv").write_text("\n".join(["site,label", *rows]))
    api.run(
        spark,
        directory / "crawl",
        workspace=directory / "workspace",
        labels=directory / "units.csv",
        units=directory / "units.csv",
        model=directory / "model",
        out=directory / "out.csv",
        config="innovation",
        overrides={"folds": 3, "baseline": False},
    )
    return directory


@pytest.fixture(scope="module")
def case_predictions(run_directory):
    return read_csv(run_directory / "out.csv")[: len(CASES)]


def test_each_unit_gets_its_target_site_and_status(case_predictions):
    expected = {address: (case.expected_site, case.expected_status) for address, case in CASES.items()}
    assert {row["unit_site"]: (row["site"], row["status"]) for row in case_predictions} == expected


def test_exactly_the_units_with_status_ok_are_labeled_and_in_training(case_predictions):
    for row in case_predictions:
        is_ok = row["status"] == "ok"
        assert bool(row["label"]) == is_ok
        assert (row["in_training"] == "true") == is_ok


def test_excluded_labels_are_counted_by_reason(run_directory):
    assert json.loads((run_directory / "model/metrics.json").read_text())["left_out"] == {
        "redirects_to_platform": 3,
        "parked": 2,
        "gone": 1,
        "error_page": 2,
        "not_crawled": 1,
        "repeated_site": 2,
    }


def test_former_site_of_a_redirected_label_is_marked_in_training(spark, run_directory):
    predictions = api.export(spark, "predictions", workspace=run_directory / "workspace")
    assert predictions.where("site = 'stale.example'").first().in_training


def test_redirect_within_a_site_selects_the_home_page(spark, run_directory):
    views = api.export(spark, "views", workspace=run_directory / "workspace")
    view = views.where("site = 'inside.example' and view = 'description'").first()
    assert view.urls == ["http://inside.example/a/b"]


def test_repeated_ingest_counts_each_record_once_and_stores_no_rows(spark, run_directory, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    workspace = run_directory / "workspace"

    def count_stored_rows():
        return spark.read.format("delta").load(str(workspace / "records")).count()

    initial_row_count = count_stored_rows()
    api.ingest(spark, run_directory / "crawl", workspace=workspace, units=run_directory / "units.csv")
    case_record_count = sum(len(case.records) for case in CASES.values())
    firm_page_count = sum(len(firm.pages) for firm in FIRMS)
    # The extra record is unlisted.example.
    assert f"Records: {case_record_count + firm_page_count + 1}. " in caplog.text
    # These are unlisted.example and facebook.com/login, to which no redirect is followed.
    assert "not_in_units: 2\n" in caplog.text
    assert count_stored_rows() == initial_row_count

"""Related sites share a fold, and the report omits terms that only they have. All tests share one model."""

import re
import stat

import pyarrow.parquet as pq
import pytest

from sitestack import api
from sitestack.demo.sites import Firm, make_firm, write_crawl
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(78) if index != 39]
COPIED_FIRMS = FIRMS[:12]
DIVISIONS = FIRMS[12:24]
SUBSIDIARIES = FIRMS[24:30]
DIVISION_TERM = "zorblatt"


def copy_firm_to_address(firm, address, extra_text=""):
    pages = {
        url.replace(f"www.{firm.host}", address): html.replace("<h1>", f"<h1>{extra_text} ")
        for url, html in firm.pages.items()
    }
    return Firm(address, firm.innovative, pages)


@pytest.fixture(scope="module")
def directory(spark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("related")
    copies = [
        copy_firm_to_address(firm, f"mirror{index}.example", "welcome")
        for index, firm in enumerate(COPIED_FIRMS)
    ]
    divisions = [
        copy_firm_to_address(firm, f"group.example/part{index}", DIVISION_TERM)
        for index, firm in enumerate(DIVISIONS)
    ]
    firms = [*(firm for firm in FIRMS if firm not in DIVISIONS), *copies, *divisions]
    write_crawl(firms, directory / "crawl", files=1)
    rows = []
    for firm in firms:
        owner = "holding" if firm in SUBSIDIARIES else ""
        rows.append(f"{firm.host},{firm.innovative or firm in divisions},{owner}")
    (directory / "labels.csv").write_text("\n".join(["site,label,owner", *rows]))
    api.ingest(spark, directory / "crawl", workspace=directory / "w")
    api.train(
        spark,
        workspace=directory / "w",
        model=directory / "model",
        labels=directory / "labels.csv",
        columns=api.Columns(group="owner"),
        overrides={"folds": 3},
    )
    return directory


@pytest.fixture(scope="module")
def folds(directory):
    return {
        row["site"]: row["fold"] for row in pq.read_table(directory / "model/audit/sites.parquet").to_pylist()
    }


def test_near_duplicates_share_a_fold(folds):
    assert [folds[f"mirror{index}.example"] for index in range(12)] == [
        folds[firm.host] for firm in COPIED_FIRMS
    ]
    assert len({folds[firm.host] for firm in COPIED_FIRMS}) > 1


def test_sites_under_one_domain_share_a_fold(folds):
    assert len({folds[f"group.example/part{index}"] for index in range(12)}) == 1


def test_sites_with_the_same_group_value_share_a_fold(folds):
    assert len({folds[firm.host] for firm in SUBSIDIARIES}) == 1


@pytest.fixture(scope="module")
def review_path(spark, directory):
    api.review(spark, workspace=directory / "w", model=directory / "model", out=directory / "review.csv")
    return directory / "review.csv"


def test_a_review_file_keeps_the_group_column(review_path):
    grouped_rows = [row for row in read_csv(review_path) if row["owner"] == "holding"]
    assert len(grouped_rows) == len(SUBSIDIARIES)


def test_a_review_file_is_accessible_only_to_its_owner(review_path):
    assert stat.S_IMODE(review_path.stat().st_mode) == 0o600


def test_the_report_shows_no_term_of_fewer_than_ten_unrelated_sites(directory):
    report_terms = re.findall(
        r'<span class="term">(.*?)</span>', (directory / "model/report.html").read_text()
    )
    model_terms = pq.read_table(directory / "model/terms.parquet")["spelling"].to_pylist()
    assert {DIVISION_TERM, "group"} <= set(model_terms)
    assert len(report_terms) > 20
    assert [term for term in report_terms if re.search(r"zorbl|group|part\d|^\d\d$", term)] == []


def test_model_and_workspace_are_accessible_only_to_their_owner(directory):
    assert [stat.S_IMODE((directory / name).stat().st_mode) for name in ("model", "w")] == [0o700, 0o700]

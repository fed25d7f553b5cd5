"""A scheduled `predict` scores only the changed sites, and publishes nothing from a failed crawl."""

import shutil
from types import SimpleNamespace
from unittest import TestCase

import pytest

from sitestack import api
from sitestack.demo.sites import Firm, make_firm, write_crawl
from sitestack.errors import InputError
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(150, 190)]
# In the later crawl, the first has new text, and the second has only a new link target.
REWRITTEN_FIRM, RELINKED_FIRM, *_ = (firm for firm in FIRMS if not firm.innovative and len(firm.pages) > 1)


@pytest.fixture(scope="module")
def later_workspace(spark, demo_run, demo, tmp_path_factory):
    """The main job's workspace, plus an unscored crawl of `FIRMS` and one new firm."""
    directory = tmp_path_factory.mktemp("scheduled")
    source_firm = next(firm for firm in FIRMS if firm.innovative and len(firm.pages) > 1)
    pages_by_host = {firm.host: firm.pages for firm in [*FIRMS, make_firm(500)]}
    pages_by_host[REWRITTEN_FIRM.host] = {
        url.replace(source_firm.host, REWRITTEN_FIRM.host): html for url, html in source_firm.pages.items()
    }
    pages_by_host[RELINKED_FIRM.host] = {
        url: html.replace("/about", "/us") for url, html in RELINKED_FIRM.pages.items()
    }
    write_crawl([Firm(host, False, pages) for host, pages in pages_by_host.items()], directory / "crawl")
    workspace = shutil.copytree(demo / "workspace", directory / "workspace")
    api.ingest(spark, directory / "crawl", workspace=workspace, crawl="later")
    return workspace


def test_nothing_is_published_below_min_scored(spark, demo_run, later_workspace, tmp_path):
    workspace = shutil.copytree(later_workspace, tmp_path / "workspace")
    units = tmp_path / "units.csv"
    units.write_text("\n".join(["site", REWRITTEN_FIRM.host, "a.example", "b.example", "no address"]))
    out = tmp_path / "out.csv"
    with pytest.raises(InputError, match=r"1 of 3 units with an address \(33.3%\).*Nothing was published"):
        api.predict(spark, workspace=workspace, model=demo_run.model, units=units, min_scored=0.5, out=out)
    assert not out.exists()
    with pytest.raises(InputError, match="has no predictions"):
        api.export(spark, "predictions", workspace=workspace)


def read_rows_by_site(path):
    return {row.pop("site"): row for row in read_csv(path)}


@pytest.fixture(scope="module")
def second_run(spark, demo_run, demo, later_workspace, tmp_path_factory):
    directory = tmp_path_factory.mktemp("second_run")
    workspace = shutil.copytree(later_workspace, directory / "workspace")
    # `caplog` is function-scoped, and so is not available here.
    with TestCase().assertLogs("sitestack", "INFO") as logs:
        api.predict(
            spark, workspace=workspace, model=demo_run.model, min_scored=0.9, out=directory / "out.csv"
        )
    return SimpleNamespace(
        log_text="\n".join(logs.output),
        earlier_rows=read_rows_by_site(demo / "predictions.csv"),
        rows=read_rows_by_site(directory / "out.csv"),
    )


def test_only_changed_and_new_sites_are_scored(second_run):
    assert "38 of 41 sites had not changed" in second_run.log_text


def test_site_with_new_text_gets_a_new_probability(second_run):
    host = REWRITTEN_FIRM.host
    assert second_run.rows[host]["p_yes"] != second_run.earlier_rows[host]["p_yes"]


def test_sites_with_unchanged_text_keep_their_predictions(second_run):
    for firm in FIRMS:
        if firm is not REWRITTEN_FIRM:
            assert {**second_run.rows[firm.host], "crawl": "main"} == second_run.earlier_rows[firm.host]

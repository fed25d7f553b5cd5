"""`explain`, `estimate`, `review`, `drift` and the report, on copies of the main job's workspace."""

import logging
import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest
from playwright.sync_api import sync_playwright

from sitestack import api
from sitestack.cli import main
from sitestack.demo.sites import Firm, make_firm, write_crawl
from sitestack.errors import InputError
from sitestack.reporting.explanation_text import format_explanation
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(2, 242)]
POSITIVE_COUNT = sum(firm.innovative for firm in FIRMS)
IS_INNOVATIVE = {firm.host: firm.innovative for firm in map(make_firm, range(242))}
# A class name that must not be interpreted as a spreadsheet formula, as markup or as mathtext.
MARKUP_LABEL = "=1+</text><img src=x onerror=alert(1)>$^$"


@pytest.fixture(scope="module")
def locations(demo_run, demo, tmp_path_factory):
    workspace = shutil.copytree(demo / "workspace", tmp_path_factory.mktemp("analysis") / "workspace")
    return {"workspace": workspace, "model": demo_run.model}


@pytest.fixture(scope="module")
def predictions(demo_run, demo):
    return {row["site"]: row for row in read_csv(demo / "predictions.csv")}


def write_lines(path, lines):
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def positive_firm(predictions):
    return next(firm for firm in FIRMS if predictions[firm.host]["label"] == "yes")


@pytest.fixture(scope="module")
def explanation(spark, locations, positive_firm):
    return api.explain(spark, f" HTTPS://www.{positive_firm.host}/about", **locations)


@pytest.fixture(scope="module")
def contributions(explanation):
    return explanation.parts.collect()


def test_explain_finds_the_site_of_an_unnormalized_url(explanation, positive_firm):
    assert (explanation.site, explanation.label, explanation.in_training) == (positive_firm.host, "yes", True)


def test_contributions_sum_to_the_predicted_log_odds(contributions, predictions, positive_firm):
    prediction = predictions[positive_firm.host]
    expected = math.log(float(prediction["p_yes"]) / float(prediction["p_no"]))
    assert sum(row.push for row in contributions) == pytest.approx(expected)


def test_explanation_lists_the_pages_selected_by_bm25(explanation, positive_firm):
    assert len(set(explanation.pages["big_document"]) & positive_firm.pages.keys()) == 5
    assert "big_document (5, chosen by BM25)" in format_explanation(explanation)


@pytest.fixture(scope="module")
def detailed_predictions(spark, locations):
    return {row.site: row for row in api.predict(spark, top_terms=3, top_classes=True, **locations).collect()}


def test_top_terms_start_with_the_largest_contribution(detailed_predictions, contributions, positive_firm):
    term_rows = [row for row in contributions if row.term]
    largest_push = max(row.push for row in term_rows)
    # Terms that always occur together tie, up to rounding.
    largest_terms = {row.term for row in term_rows if row.push == pytest.approx(largest_push)}
    assert detailed_predictions[positive_firm.host].top_terms.split("; ")[0] in largest_terms


@pytest.fixture(scope="module")
def register_estimates(spark, locations, tmp_path_factory):
    """The positive class's rows for 360 units, of which 120 have no site and every second is sampled."""
    directory = tmp_path_factory.mktemp("register")
    units = [(firm.host, firm.innovative) for firm in FIRMS] + [("", False)] * 120
    regions = ["North", "South", "south "]
    unit_lines = [f"{index};{site};{regions[index % 3]}" for index, (site, _) in enumerate(units)]
    survey_lines = [f"{index},{label}" for index, (_, label) in enumerate(units) if index % 2]
    api.estimate(
        spark,
        units=write_lines(directory / "units.csv", ["ID;Website;Region", *unit_lines]),
        labels=write_lines(directory / "survey.csv", ["id,innovative", *survey_lines]),
        sample="random",
        by="region",
        out=directory / "out.csv",
        **locations,
    )
    return [row for row in read_csv(directory / "out.csv") if row["class"] == "yes"]


def test_estimate_counts_units_by_normalized_group(register_estimates):
    assert [(row["group"], row["units"], row["sampled"]) for row in register_estimates] == [
        ("", "360", "180"),
        ("North", "120", "60"),
        ("South", "240", "120"),
    ]


def test_estimate_includes_units_without_a_site(register_estimates):
    row = register_estimates[0]
    assert float(row["low"]) < POSITIVE_COUNT / 360 < float(row["high"]) < float(row["counted_share"])


def test_model_narrows_the_survey_interval(register_estimates):
    row = register_estimates[0]
    assert float(row["high"]) - float(row["low"]) < float(row["survey_high"]) - float(row["survey_low"])


def test_estimate_by_class_uses_stored_predictions_and_states_its_assumption(spark, locations, demo, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    row = api.estimate(spark, sample="by-class", labels=demo / "labels.csv", **locations).collect()[1]
    assert row.low < POSITIVE_COUNT / 240 < row.high
    assert "It assumes" in caplog.text
    assert "Predicting" not in caplog.text


def test_estimate_rejects_an_unknown_sampling_method(spark, locations, demo):
    with pytest.raises(InputError, match="picked by hand"):
        api.estimate(spark, sample="hand", labels=demo / "labels.csv", **locations)


def build_options(locations):
    return ["--workspace", str(locations["workspace"]), "--model", str(locations["model"])]


def test_explain_command_prints_the_label_before_the_tables(locations, positive_firm, capsys):
    main(["explain", positive_firm.host, *build_options(locations)])
    output = capsys.readouterr().out
    assert output.index("is 'yes', with probability") < output.index("The log-odds of 'yes' against 'no'")


def test_estimate_command_prints_the_population_before_the_table(locations, demo, capsys):
    main(
        ["estimate", *build_options(locations), "--labels", str(demo / "labels.csv"), "--sample", "by-class"]
    )
    output = capsys.readouterr().out
    assert output.index("The population is") < output.index("estimate (95% interval)")


@pytest.fixture(scope="module")
def new_firms():
    return [make_firm(index) for index in range(1000, 1150)]


def test_crawl_from_the_training_distribution_has_not_drifted(spark, demo_run, new_firms, tmp_path):
    write_crawl(new_firms, tmp_path / "crawl", files=1)
    api.ingest(spark, tmp_path / "crawl", workspace=tmp_path / "workspace")
    result = api.drift(spark, workspace=tmp_path / "workspace", model=demo_run.model)
    assert (result.is_drifted, len(result.shifts), result.changes) == (False, 6, None)


def test_drift_command_reports_a_changed_crawl(spark, locations, predictions, new_firms, tmp_path, capsys):
    locations = {**locations, "workspace": shutil.copytree(locations["workspace"], tmp_path / "workspace")}
    host = next(site for site, row in predictions.items() if row["label"] == "no")
    source_firm = next(firm for firm in FIRMS if float(predictions[firm.host]["p_yes"] or 0) > 0.8)
    copied_pages = {url.replace(source_firm.host, host): html for url, html in source_firm.pages.items()}
    parked_firms = [
        Firm("", False, {f"http://p{index}.example/": "This domain is for sale"}) for index in range(40)
    ]
    write_crawl([*new_firms, Firm(host, True, copied_pages), *parked_firms], tmp_path / "crawl", files=1)
    api.ingest(spark, tmp_path / "crawl", workspace=locations["workspace"], crawl="later")
    with pytest.raises(SystemExit) as exit_info:
        main(["drift", *build_options(locations), "--out", str(tmp_path / "changes.csv")])
    assert exit_info.value.code == 3
    assert "DRIFT" in capsys.readouterr().out
    changes = read_csv(tmp_path / "changes.csv")
    assert [(row["site"], row["label_before"], row["label"]) for row in changes] == [(host, "no", "yes")]


@pytest.fixture(scope="module")
def review(spark, locations, tmp_path_factory):
    """A review of 20 new sites, in its own copy of the workspace."""
    directory = tmp_path_factory.mktemp("review")
    locations = {**locations, "workspace": shutil.copytree(locations["workspace"], directory / "workspace")}
    path = directory / "review.xlsx"
    api.review(spark, out=path, count=20, **locations)
    header, *values = openpyxl.load_workbook(path).active.values
    rows = [dict(zip(header, row, strict=True)) for row in values]
    suggested_sites = [row["site"] for row in rows if row["review_task"] == "label"]
    return SimpleNamespace(locations=locations, path=path, rows=rows, suggested_sites=suggested_sites)


@pytest.fixture(scope="module")
def retrained(spark, review):
    """The result of training on the review file, with the true label filled into every row."""
    directory = review.path.parent
    workbook = openpyxl.load_workbook(review.path)
    for site_cell, _, label_cell, *_ in workbook.active.iter_rows(min_row=2):
        label_cell.value = MARKUP_LABEL if IS_INNOVATIVE[site_cell.value] else "other"
        label_cell.data_type = "s"
    workbook.save(directory / "filled.xlsx")
    search = {"enabled": True, "genomes": 2, "population": 2}
    return api.train(
        spark,
        workspace=review.locations["workspace"],
        labels=directory / "filled.xlsx",
        model=directory / "model",
        config="innovation",
        overrides={"folds": 3, "search": search, "meta.learner": "pooled"},
    )


@pytest.fixture(scope="module")
def training_labels(demo):
    return {row["site"]: row["innovative"] for row in read_csv(demo / "labels.csv")}


def test_review_contains_every_training_label(review, training_labels):
    labels = {row["site"]: row["label"] for row in review.rows if row["review_task"] != "label"}
    assert labels == training_labels


def test_review_lists_most_mislabeled_sites_in_its_first_tenth(review, training_labels):
    mislabeled = {site for site, label in training_labels.items() if (label == "yes") != IS_INNOVATIVE[site]}
    first_sites = {row["site"] for row in review.rows[: len(training_labels) // 10]}
    assert len(first_sites & mislabeled) > len(mislabeled) / 2


def test_review_suggests_unlabeled_sites_with_excerpts(review, training_labels):
    rows = [row for row in review.rows if row["review_task"] == "label"]
    assert all(row["label"] is None and row["excerpt"] and row["site"] not in training_labels for row in rows)


def test_training_on_a_review_file_adds_the_suggested_sites(retrained, demo_run):
    assert retrained.metrics["sites"] == demo_run.metrics["sites"] + 20


def test_review_does_not_overwrite_a_file(spark, review):
    with pytest.raises(InputError, match="exists, and may contain"):
        api.review(spark, out=review.path, **review.locations)


def test_estimate_rejects_a_review_file(spark, review):
    with pytest.raises(InputError, match=r"comes from `review\(\)`"):
        api.estimate(spark, labels=review.path, sample="random", **review.locations)


@pytest.mark.parametrize("sample", ["random", "by-class"])
def test_review_does_not_change_an_estimate(spark, review, locations, tmp_path, sample):
    sampled_sites = [firm.host for firm in FIRMS[::2]]
    assert set(sampled_sites) & set(review.suggested_sites)
    lines = [f"{site},{IS_INNOVATIVE[site]}" for site in sampled_sites]
    labels = write_lines(tmp_path / "survey.csv", ["site,label", *lines])
    expected = api.estimate(spark, labels=labels, sample=sample, **locations).collect()
    assert api.estimate(spark, labels=labels, sample=sample, **review.locations).collect() == expected


def test_estimate_excludes_only_rows_marked_as_from_a_review(spark, review, tmp_path, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    review_lines = [f"{site},no,label" for site in review.suggested_sites]
    survey_lines = [f"{firm.host},{firm.innovative}," for firm in FIRMS[:9]]
    labels = write_lines(tmp_path / "survey.csv", ["site,label,review_task", *survey_lines, *review_lines])
    assert api.estimate(spark, labels=labels, sample="random", **review.locations).first().sampled == 9
    assert "from_review: 20" in caplog.text


def test_estimate_rejects_unmarked_review_labels_that_were_trained_on(spark, review, retrained, tmp_path):
    lines = [f"{site},other" for site in review.suggested_sites]
    labels = write_lines(tmp_path / "survey.csv", ["site,label", *lines])
    workspace = review.locations["workspace"]
    with pytest.raises(InputError, match=r"20 of the 20 sites that `review\(\)` suggested"):
        api.estimate(spark, workspace=workspace, model=retrained.model, labels=labels, sample="random")


def test_excerpt_is_from_the_home_page_even_if_another_url_is_shorter(spark, demo_run, tmp_path):
    home_html = next(iter(FIRMS[0].pages.values()))
    pages = {
        "https://www.new.example/": f"<title>Home</title>{home_html}",
        "http://new.example/a": "<title>Deeper</title>",
    }
    write_crawl([Firm("", False, pages)], tmp_path / "crawl")
    api.ingest(spark, tmp_path / "crawl", workspace=tmp_path / "workspace")
    rows = api.review(spark, workspace=tmp_path / "workspace", model=demo_run.model)
    assert rows.where("site = 'new.example'").first().excerpt.startswith("Home")


@pytest.fixture(scope="module")
def report(retrained):
    """The retrained model's report, as rendered by an offline browser."""
    path = Path(retrained.model, "report.html")
    requested_urls = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(path.as_uri())
        return SimpleNamespace(
            path=path,
            requested_urls=requested_urls,
            scores=page.locator(".score b").all_inner_texts(),
            text=page.inner_text("body"),
            image_and_script_count=page.locator("img, script").count(),
            chart_count=page.locator("figure svg").count(),
            markup_legend_count=page.locator("svg text", has_text="<img").count(),
        )


def test_report_renders_its_charts_without_other_requests(report):
    assert (report.requested_urls, report.chart_count) == ([report.path.as_uri()], 4)


def test_report_escapes_markup_in_class_names(report):
    assert (report.image_and_script_count, report.markup_legend_count) == (0, 1)
    assert MARKUP_LABEL in report.text


def test_report_starts_with_the_f1_of_the_stack_and_the_baseline(report, retrained):
    assert report.scores[:2] == [f"{retrained.metrics[name]['f1']:.3f}" for name in ("nested", "baseline")]


def test_report_names_no_site(report):
    assert ".example" not in report.path.read_text()

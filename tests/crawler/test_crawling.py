"""The crawler, against servers that these tests start on loopback."""

import gzip
import io
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from PIL import Image
from warcio.archiveiterator import ArchiveIterator

from sitestack import api
from sitestack.api._crawl import crawl
from sitestack.config.loader import load_config
from sitestack.crawler import process
from sitestack.errors import InputError, SetupError
from sitestack.ingest.images import build_image_row
from sitestack.utils.progress import PROGRESS_LOGGER_NAME
from sitestack.web.captures import Capture
from sitestack.web.warc.archives import read_archive
from tests.helpers.files import read_csv
from tests.helpers.http_server import MockSite, build_redirect
from tests.helpers.pages import render_text_image

LOOPBACK_OVERRIDES = {"crawl.delay_seconds": 0, "crawl.allowed_networks": "127.0.0.0/25"}
FILLER_TEXT = "A family business with a friendly team, fair prices and many years of experience. " * 3


@pytest.fixture(scope="module")
def serve_site():
    servers = []

    def start_server(pages, last_octet=None):
        servers.append(MockSite(last_octet or len(servers) + 2, pages))
        return servers[-1]

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


def write_units(directory, sites):
    rows = "".join(f"{site.url};SECRET{index}\n" for index, site in enumerate(sites))
    (directory / "units.csv").write_text("site;turnover\n" + rows)
    return directory / "units.csv"


def read_records(directory):
    """Return the URL and body of each record that has a URL."""
    url_body_pairs = []
    for path in sorted(directory.glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if url := record.rec_headers["WARC-Target-URI"]:
                    url_body_pairs.append((url, record.content_stream().read()))
    return url_body_pairs


def build_company_pages(is_shop, index=0):
    offer = "Add to cart, checkout and pay by card." if is_shop else "Call us for an appointment."
    return {
        "/": f"Firm {index}. {FILLER_TEXT}<a href=/offer>Offer</a>",
        "/offer": f"{offer}<a href=/deep>More</a>",
    }


def build_png_response(text):
    return 200, {"Content-Type": "image/png"}, render_text_image(text)


class FinishedCrawl(NamedTuple):
    """The dicts are keyed by scenario name, or by index for the ordinary company sites."""

    directory: Path
    sites: dict
    outcomes: dict
    expected_statuses: dict


@pytest.fixture(scope="module")
def finished_crawl(serve_site, tmp_path_factory):
    """A crawl of 17 edge cases and 33 ordinary company sites."""
    directory = tmp_path_factory.mktemp("crawl")
    busy_responses = iter([(503, {"Retry-After": 0}, b"")])
    redirect_target = serve_site(build_company_pages(True))
    private_site = serve_site(build_company_pages(True), last_octet=200)
    gzip_response = (
        200,
        {"Content-Type": "text/html", "Content-Encoding": "gzip"},
        gzip.compress(FILLER_TEXT.encode()),
    )
    image_host = serve_site(
        {
            "/old.png": build_redirect("/new.png"),
            "/new.png": build_png_response("Add to cart, checkout and pay by card"),
        }
    )
    edge_cases = {
        "shop text in image": (
            {
                "/": f"{FILLER_TEXT}<img src={image_host.url}/old.png><img src=/a>",
                "/a": build_png_response("Fair"),
            },
            "ok",
        ),
        "other text in image": (
            {
                "/": f"{FILLER_TEXT}<img src=/b><img src=/c>",
                "/b": build_png_response("Fair"),
                "/c": build_png_response("Hello"),
            },
            "ok",
        ),
        "slow": ({"/": lambda _: time.sleep(30)}, "timed_out"),
        "closes connection": ({"/": lambda _: None}, "connection_failed"),
        "broken": ({"/": (500, {}, b"")}, "http_500"),
        "no HTTP": ({"/": (99, {}, b"")}, "unreadable_answer"),
        "gone": ({}, "http_404"),
        "huge": ({"/": "x" * 300_000}, "too_large"),
        "loop": ({"/": build_redirect("/a"), "/a": build_redirect("/")}, "redirect_loop"),
        "forbidden": (
            {"/robots.txt": "User-agent: sitestack\nDisallow: /", **build_company_pages(True)},
            "robots_forbidden",
        ),
        "robots down": ({"/robots.txt": (500, {}, b""), **build_company_pages(True)}, "robots_unreadable"),
        "to private": ({"/": build_redirect(private_site.url)}, "private_address"),
        "moved": ({"/": build_redirect(redirect_target.url)}, "ok"),
        "busy": ({"/": lambda _: next(busy_responses, gzip_response)}, "ok"),
        "partly forbidden": (
            {"/robots.txt": "User-agent: *\nDisallow: /offer", **build_company_pages(True)},
            "ok",
        ),
        "frames": (
            {
                "/": "<frameset><frame src=/f>",
                "/f": f"{FILLER_TEXT}<a href=/offer>.</a>",
                "/offer": FILLER_TEXT,
            },
            "ok",
        ),
        "links out": (
            {
                "/": f"{FILLER_TEXT}<a href={redirect_target.url}/x>.</a><a href=/go>.</a>",
                "/go": build_redirect(f"{redirect_target.url}/y"),
            },
            "ok",
        ),
    }
    sites = {name: serve_site(pages) for name, (pages, _) in edge_cases.items()}
    sites |= {index: serve_site(build_company_pages(index % 2, index)) for index in range(33)}
    overrides = {
        **LOOPBACK_OVERRIDES,
        "crawl.timeout_seconds": 3,
        "crawl.max_bytes": 200_000,
        "crawl.images": True,
        "crawl.contact": "me@a.example",
    }
    outcomes = crawl(write_units(directory, sites.values()), out=directory / "crawl", overrides=overrides)
    return FinishedCrawl(
        directory,
        sites={**sites, "redirect target": redirect_target, "private": private_site},
        outcomes=dict(zip(sites, outcomes, strict=True)),
        expected_statuses={name: status for name, (_, status) in edge_cases.items()},
    )


def test_status_describes_the_home_page_response(finished_crawl):
    statuses = {name: finished_crawl.outcomes[name]["status"] for name in finished_crawl.expected_statuses}
    assert statuses == finished_crawl.expected_statuses


@pytest.mark.parametrize(
    ("name", "expected_paths"),
    [
        (0, ["/", "/offer"]),
        ("forbidden", []),
        ("robots down", []),
        ("partly forbidden", ["/"]),
        ("frames", ["/", "/f", "/offer"]),
        ("redirect target", ["/", "/offer"]),
    ],
)
def test_only_permitted_paths_are_requested(finished_crawl, name, expected_paths):
    assert finished_crawl.sites[name].paths == expected_paths


def test_redirect_to_private_address_is_not_followed(finished_crawl):
    assert finished_crawl.sites["private"].requests == []


def test_forbidden_page_is_counted_as_missed(finished_crawl):
    assert finished_crawl.outcomes["partly forbidden"]["missed"] == {"robots_forbidden": 1}


def test_user_agent_has_product_and_contact(finished_crawl):
    assert all(
        "sitestack/0" in request.headers and "(+me@a.example)" in request.headers
        for request in finished_crawl.sites[0].requests
    )


def test_warc_files_pass_warcio_check(finished_crawl):
    directory = finished_crawl.directory / "crawl"
    output = subprocess.check_output(
        [sys.executable, "-m", "warcio.cli", "check", "-v", *directory.glob("*.warc.gz")], text=True
    )
    assert output.count("digest pass") > len(read_records(directory)) > 80


def test_outcomes_file_has_one_row_per_site(finished_crawl):
    assert len(read_csv(finished_crawl.directory / "crawl/crawl-outcomes.csv")) == 50


def test_output_contains_no_other_column_of_the_units(finished_crawl):
    for path in (finished_crawl.directory / "crawl").iterdir():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"SECRET" not in content


def test_crawl_is_ingested_and_predicted_with_and_without_ocr(spark, finished_crawl, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    directory = finished_crawl.directory
    sites = finished_crawl.sites
    (directory / "labels.csv").write_text(
        "site,shop\n" + "".join(f"{sites[index].url},{index % 2}\n" for index in range(30))
    )
    (directory / "logos").mkdir()
    (directory / "logos/fair.png").write_bytes(render_text_image("Fair", size=60))
    unused_models = load_config("ecommerce").base_models.keys() - {"words_ngrams_logistic", "lemmas_slad"}
    text_overrides = {
        "folds": 3,
        "baseline": False,
        **{f"base_models.{name}": None for name in unused_models},
    }
    ocr_overrides = text_overrides | {"logos": str(directory / "logos"), "ocr.enabled": True}
    locations = {"workspace": directory / "workspace", "units": directory / "units.csv"}
    api.ingest(spark, directory / "crawl", **locations)
    models = {directory / "text_only": text_overrides, directory / "with_ocr": ocr_overrides}
    for model, overrides in models.items():
        api.train(
            spark,
            labels=directory / "labels.csv",
            model=model,
            config="ecommerce",
            overrides=overrides,
            **locations,
        )
    predictions = api.predict(spark, model=list(models), **locations).collect()

    for model_index, expected_labels in enumerate([["0", "0"], ["1", "0"]]):
        rows = dict(zip(sites, predictions[model_index::2], strict=False))
        assert [rows[name].label for name in (30, 31, 32, "moved")] == list("0101")
        assert [rows[name].label for name in ("shop text in image", "other text in image")] == expected_labels
    assert [rows[name].status for name in ("gone", "broken", "forbidden")] == [
        "gone",
        "error_page",
        "not_crawled",
    ]
    assert "Unreadable" not in caplog.text
    rules = api.export(spark, "rules", workspace=directory / "workspace").collect()
    assert {row.base_model for row in rules} == {"lemmas_slad"}
    # Three distinct images among the four, each read once for its hash and once for OCR.
    assert "Images: read 6." in caplog.text


@pytest.fixture(scope="module")
def rate_limited_crawl(serve_site, tmp_path_factory):
    """A site with many links, a site with a Crawl-delay, and the outcome of the first."""
    directory = tmp_path_factory.mktemp("rate_limited")
    links = "".join(f"<a href=p{index}>Page</a>" for index in range(9))
    links += "<a href=a.pdf>Patents</a><a href=lab>Our patents</a>"
    pages = {f"/en/{name}": FILLER_TEXT for name in ("lab", *(f"p{index}" for index in range(9)))}
    linked_site = serve_site({"/": f"<base href=/en/>{links}", **pages})
    delayed_site = serve_site({"/robots.txt": "User-agent: *\nCrawl-delay: 0.5", **build_company_pages(True)})
    overrides = {**LOOPBACK_OVERRIDES, "crawl.delay_seconds": 0.2, "crawl.max_pages": 3}
    outcome, _ = crawl(
        write_units(directory, [linked_site, delayed_site]),
        out=directory,
        config="innovation",
        overrides=overrides,
    )
    return linked_site, delayed_site, outcome


def test_links_that_match_the_query_are_fetched_first(rate_limited_crawl):
    linked_site, _, outcome = rate_limited_crawl
    assert (linked_site.paths, outcome["stopped_by"]) == (["/", "/en/lab", "/en/p0"], "max_pages")


def test_requests_respect_configured_delay_and_crawl_delay(rate_limited_crawl):
    linked_site, delayed_site, _ = rate_limited_crawl
    for site, delay in ((linked_site, 0.2), (delayed_site, 0.5)):
        assert min(second.time - first.time for first, second in pairwise(site.requests)) >= delay


def test_child_process_progress_is_logged_in_the_parent(serve_site, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(process, "PROGRESS_INTERVAL_SECONDS", 0)
    caplog.set_level(logging.INFO, "sitestack")
    crawl(
        write_units(
            tmp_path, [serve_site(build_company_pages(True)), serve_site(build_company_pages(False))]
        ),
        out=tmp_path,
        overrides=LOOPBACK_OVERRIDES,
    )
    messages = [record.getMessage() for record in caplog.records if record.name == PROGRESS_LOGGER_NAME]
    assert messages == ["Crawled 1 of 2 sites", "Crawled 2 of 2 sites"]


def test_child_process_exit_without_result_raises_setup_error(serve_site, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_CHILD_SCRIPT", "import sys; sys.stdin.buffer.read(1)")
    with pytest.raises(SetupError, match="exited early"):
        crawl(write_units(tmp_path, [serve_site({})]), out=tmp_path, overrides=LOOPBACK_OVERRIDES)


def test_journal_of_the_released_version_is_resumed_in_the_same_format(serve_site, tmp_path):
    finished_site, pending_site = sites = [
        serve_site(build_company_pages(True)),
        serve_site(build_company_pages(False)),
    ]
    released_entry = {
        "site": finished_site.host,
        "status": "robots_forbidden",
        "home": "",
        "pages": 0,
        "images": 0,
        "screenshot": False,
        "stopped_by": "",
        "missed": {},
        "file": None,
        "end": None,
    }
    journal = tmp_path / ".journal.jsonl"
    journal.write_text(json.dumps(released_entry) + "\n")
    outcomes = crawl(write_units(tmp_path, sites), out=tmp_path, overrides=LOOPBACK_OVERRIDES)
    assert [outcome["status"] for outcome in outcomes] == ["robots_forbidden", "ok"]
    assert (finished_site.paths, pending_site.paths) == ([], ["/", "/offer"])
    assert list(json.loads(journal.read_text().splitlines()[-1])) == list(released_entry)


@pytest.mark.parametrize(
    ("content", "parameter"),
    [
        (b"name\nAcme", "`site_column`"),
        (b"old,new\na.example,b.example", "`site_column`"),
        ("site,name\na.example,café".encode("cp1252"), "`encoding='windows-1252'`"),
    ],
)
def test_table_errors_name_the_parameters_of_crawl(tmp_path, content, parameter):
    (tmp_path / "units.csv").write_bytes(content)
    with pytest.raises(InputError, match=parameter):
        crawl(tmp_path / "units.csv", out=tmp_path)


def test_private_addresses_are_rejected_as_ip_literals_and_host_names(serve_site, tmp_path):
    site = serve_site(build_company_pages(True), last_octet=1)
    (tmp_path / "units.csv").write_text(f"site\n{site.url}\nhttp://localhost:{site.server_port}\n")
    with pytest.raises(
        InputError, match=r"(?s)No site returned a page.*private_address: 2.*crawl\.allowed_networks"
    ):
        crawl(tmp_path / "units.csv", out=tmp_path / "crawl")
    assert site.requests == []


BLOCK_OTHER_HOSTS_SCRIPT = """
import sys

def block_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and not str(arguments[0]).startswith("127."):
        with open(__file__ + ".log", "a") as log:
            print(arguments[0], file=log)
        raise OSError("blocked by the test")

sys.addaudithook(block_other_hosts)
"""


def test_cookies_are_isolated_by_site_without_contacting_other_hosts(serve_site, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(BLOCK_OTHER_HOSTS_SCRIPT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TLDEXTRACT_CACHE", str(tmp_path / "cache"))
    home = (
        200,
        {"Content-Type": "text/html", "Set-Cookie": "session=1"},
        build_company_pages(True)["/"].encode(),
    )
    cookie_site = serve_site({**build_company_pages(True), "/": home})
    other_site = serve_site(build_company_pages(False))
    crawl(
        write_units(tmp_path, [cookie_site, other_site]),
        out=tmp_path / "crawl",
        overrides={**LOOPBACK_OVERRIDES, "crawl.concurrent_sites": 1},
    )
    assert [
        request.path
        for request in cookie_site.requests + other_site.requests
        if "session=1" in request.headers
    ] == ["/offer"]
    assert not (tmp_path / "sitecustomize.py.log").exists()


def test_truncated_html_does_not_stop_the_crawl(serve_site, tmp_path):
    truncated_page = 200, {"Content-Type": "text/html"}, b"<html><head><title>News</title><meta"
    site = serve_site(
        {
            "/": f"{FILLER_TEXT}<a href=/news>News</a><a href=/offer>Offer</a>",
            "/news": truncated_page,
            "/offer": FILLER_TEXT,
        }
    )
    (outcome,) = crawl(write_units(tmp_path, [site]), out=tmp_path / "crawl", overrides=LOOPBACK_OVERRIDES)
    assert (outcome["status"], site.paths) == ("ok", ["/", "/news", "/offer"])


def test_killed_crawl_resumes_without_spark_or_duplicate_records(serve_site, tmp_path):
    request_received = threading.Event()
    crawler_killed = threading.Event()

    def respond_after_kill(_):
        request_received.set()
        return FILLER_TEXT if crawler_killed.wait(30) else None

    sites = [
        serve_site(build_company_pages(True)),
        serve_site({**build_company_pages(True), "/offer": respond_after_kill}),
        serve_site(build_company_pages(False)),
    ]
    program = "import sys; sys.modules['pyspark'] = None; from sitestack.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        program,
        "crawl",
        write_units(tmp_path, sites),
        "--out",
        tmp_path / "crawl",
    ]
    command += ["--allow-private", "--set", "crawl.concurrent_sites=1", "--set", "crawl.delay_seconds=0"]
    with subprocess.Popen(command, start_new_session=True) as job:
        assert request_received.wait(60)
        with pytest.raises(InputError, match="Another crawl is writing"):
            crawl(tmp_path / "units.csv", out=tmp_path / "crawl")
        os.killpg(job.pid, signal.SIGKILL)
    crawler_killed.set()
    for path in (tmp_path / "crawl").iterdir():
        path.write_bytes(path.read_bytes() + b"half a record")
    subprocess.run(command, check=True, timeout=60)
    assert [url for url, _ in read_records(tmp_path / "crawl")] == [
        site.url + path for site in sites for path in ("/", "/offer")
    ]
    assert sites[0].paths == ["/", "/offer"]


@pytest.fixture(scope="module")
def screenshot_crawl(serve_site, tmp_path_factory):
    """A crawl with images and screenshots, of a page that references a mock outside the allowed networks."""
    directory = tmp_path_factory.mktemp("screenshot")
    private_site = serve_site({}, last_octet=201)
    blue_png = io.BytesIO()
    Image.new("RGB", (9, 9), "blue").save(blue_png, "PNG")
    home = f"""<link rel=stylesheet href=/old.css><img src=/a.png width=200>
        <img src={private_site.url}/b><img src=/away>
        <iframe src={private_site.url}/c></iframe><link rel=preconnect href={private_site.url}>
        <script>new WebSocket("{private_site.url.replace("http", "ws")}/d");
        fetch("{private_site.url}/e")</script>"""
    site = serve_site(
        {
            "/": home,
            "/old.css": build_redirect("/new.css"),
            "/new.css": (200, {"Content-Type": "text/css"}, b"body {background: red}"),
            "/a.png": (200, {"Content-Type": "image/png"}, blue_png.getvalue()),
            "/away": build_redirect(f"{private_site.url}/f"),
        }
    )
    overrides = {**LOOPBACK_OVERRIDES, "crawl.images": True, "crawl.screenshots": True}
    (outcome,) = crawl(write_units(directory, [site]), out=directory, overrides=overrides)
    return SimpleNamespace(
        directory=directory, site=site, private_site=private_site, outcome=outcome, image=blue_png.getvalue()
    )


def test_images_are_stored(screenshot_crawl):
    bodies_by_url = dict(read_records(screenshot_crawl.directory))
    assert screenshot_crawl.outcome["images"] == 1
    assert bodies_by_url[f"{screenshot_crawl.site.url}/a.png"] == screenshot_crawl.image


def test_screenshot_shows_images_and_style_sheets(screenshot_crawl):
    bodies_by_url = dict(read_records(screenshot_crawl.directory))
    screenshot = Image.open(io.BytesIO(bodies_by_url[f"urn:view:{screenshot_crawl.site.url}/"])).convert(
        "RGB"
    )
    assert (screenshot.getpixel((100, 100)), screenshot.getpixel((900, 900))) == ((0, 0, 255), (255, 0, 0))


def test_browser_does_not_contact_private_addresses(screenshot_crawl):
    assert screenshot_crawl.private_site.requests == []


def test_ingest_recognizes_stored_images_and_screenshots(screenshot_crawl):
    with next(screenshot_crawl.directory.glob("*.warc.gz")).open("rb") as file:
        rows = [
            build_image_row(record) for record in read_archive(file, 10**7) if isinstance(record, Capture)
        ]
    site_url = screenshot_crawl.site.url
    assert [row["url"] for row in rows if row] == [f"{site_url}/a.png", f"urn:view:{site_url}/"]


def test_missing_browser_raises_before_any_request(tmp_path):
    with pytest.raises(SetupError, match="need Chromium"):
        crawl("units.csv", out=tmp_path, overrides={"crawl.screenshots": True, "crawl.browser": "absent"})

"""Write the format 1 fixtures. Run it only with commit 6813683 on PYTHONPATH, never with later code.

    git archive 6813683 lib | tar -x -C RELEASE
    PYTHONPATH=RELEASE/lib python tests/compatibility/generate_format_1.py

Every site is synthetic. The crawl is ingested from a loopback server, because `records` stores the
absolute path of a local input.
"""

import gzip
import io
import os
import re
import shutil
import tarfile
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml
from PIL import Image
from sitestack.demo.crawl import html_response, make_firm, warc_record
from sitestack.learners.registry import LEARNERS

from sitestack import api

OUTPUT_DIRECTORY = Path(__file__).resolve().with_name("format_1")
FIRMS = [make_firm(number) for number in range(0, 400, 5)]
LABELLED_COUNT = 60
SMALL_PARAMETERS = {"random_forest": {"n_estimators": 3}, "gradient_boosting": {"n_estimators": 3}}


def build_logo():
    sink = io.BytesIO()
    Image.radial_gradient("L").save(sink, "PNG")
    return sink.getvalue()


def build_archive():
    """Return a WARC with pages, a redirect, a failed capture and an image."""
    logo = '<img src="https://badges.example/seal.png"></body>'
    records = [
        warc_record(url, html_response(html.replace("</body>", logo) if firm.innovative else html))
        for firm in FIRMS
        for url, html in firm.pages.items()
    ]
    redirect = f"HTTP/1.1 301 Moved\r\nLocation: https://www.{FIRMS[-1].host}/\r\n\r\n"
    image = b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\n" + build_logo()
    records += [
        warc_record("http://moved.example/", redirect.encode()),
        warc_record("http://gone.example/", b"HTTP/1.1 404 Not Found\r\n\r\n"),
        warc_record("https://badges.example/seal.png", image),
    ]
    return b"".join(gzip.compress(record, mtime=0) for record in records)


def serve_archive(archive):
    """Serve `archive` with range requests on loopback, and return its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(archive)))
            self.end_headers()

        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.send_response(206)
            self.end_headers()
            self.wfile.write(archive[first : last + 1])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/crawl.warc.gz"


def write_inputs():
    units = [f"{index},{firm.host},{('North', 'South')[index % 2]}" for index, firm in enumerate(FIRMS)]
    units += ["900,moved.example,North", "901,gone.example,South", "902,,South"]
    Path("units.csv").write_text("\n".join(["id,website,region", *units]) + "\n")
    labels = [
        f"{firm.host},{'yes' if firm.innovative else 'no'},"
        f"{'research' if firm.innovative else ('trade', 'craft')[index % 2]}"
        for index, firm in enumerate(FIRMS[:LABELLED_COUNT])
    ]
    Path("labels.csv").write_text("\n".join(["site,innovative,sector", *labels]) + "\n")
    Path("logos").mkdir()
    Path("logos/seal.png").write_bytes(build_logo())


def build_configs():
    """Return the label column and config of each custom model. No view of these reads a URL."""
    views = {"text": {"fields": ["title", "text"], "pages": 20}}
    every_learner = {
        name: {"view": "text", "learner": name, "features": 12, "params": SMALL_PARAMETERS.get(name, {})}
        for name in LEARNERS
    }
    phrases = {"terms": "phrases", "ngrams": [2, 3], "clusters": 3, "features": 30}
    parts = {
        "clusters": {"view": "text", "learner": "tree", **phrases},
        "plus": {"view": "text", "learner": "slad", "features": 20, "plus": {"view": "text", **phrases}},
    }
    adam = {"learner": "neural_network", "params": {"solver": "adam"}}
    configs = {
        "every_learner": ("sector", every_learner, {"learner": "logistic"}),
        "parts": ("innovative", parts, {"learner": "svm", "originals": {"view": "text", "features": 5}}),
        # The release saves this model and cannot load it, so it has only nested predictions.
        "optimizer_and_tree": (
            "innovative",
            {"adam": {"view": "text", "features": 12, **adam}},
            {"learner": "knn", "params": {"algorithm": "auto"}},
        ),
    }
    return {
        name: (column, {"folds": 3, "views": views, "base_models": base_models, "meta": meta})
        for name, (column, base_models, meta) in configs.items()
    }


def write_workspace(archive_url):
    workspace = {"workspace": "workspace"}
    api.ingest(None, archive_url, crawl="2026", units="units.csv", **workspace)

    def train_model(name, column, config, overrides=()):
        arguments = {"labels": "labels.csv", "columns": api.Columns(label=column), "overrides": overrides}
        api.train(None, model=f"workspace/models/{name}", config=config, **arguments, **workspace)

    search = {"enabled": True, "genomes": 4, "population": 2}
    train_model("default", "innovative", "default", {"folds": 3})
    train_model("innovation", "innovative", "innovation", {"folds": 3, "search": search})
    for name, (column, config) in build_configs().items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump(config))
        train_model(name, column, f"{name}.yaml")
    columns = api.Columns(label="innovative")
    overrides = {"folds": 3, "logos": "logos"}
    api.compare(
        None, labels="labels.csv", columns=columns, config="innovation", overrides=overrides, **workspace
    )
    api.review(None, model="workspace/models/innovation", count=5, **workspace)
    for name in ("default", "every_learner", "parts", "innovation"):
        api.predict(None, model=f"workspace/models/{name}", out=f"{name}.csv", **workspace)
        shutil.copy(f"{name}.csv", OUTPUT_DIRECTORY / f"{name}.csv")


def clear_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        write_inputs()
        write_workspace(serve_archive(build_archive()))
        with tarfile.open(OUTPUT_DIRECTORY / "stored.tar.xz", "w:xz") as archive:
            for name in ("workspace", "units.csv", "labels.csv"):
                archive.add(name, filter=clear_owner)


if __name__ == "__main__":
    main()

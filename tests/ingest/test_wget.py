"""Archives that wget writes of a site on loopback."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers.archives import ingest_archive


@pytest.mark.parametrize("wget_options", [[], ["--no-warc-compression"]])
def test_an_archive_from_wget_is_read(tmp_path, wget_options):
    (tmp_path / "site/about").mkdir(parents=True)
    (tmp_path / "site/index.html").write_text('<p>Home <a href="about">us</a> <a href="gone">old</a>')
    (tmp_path / "site/about/index.html").write_bytes("<meta charset=windows-1250><p>Łódź".encode("cp1250"))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    command = [shutil.which("wget"), "--no-config", "--no-proxy", "-q", "-r", "--warc-file=crawl"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        subprocess.run([*command, *wget_options, url], cwd=tmp_path, check=False, timeout=60)
        server.shutdown()
    rows, summary = ingest_archive(next(tmp_path.glob("crawl.warc*")).read_bytes())
    assert [row["text"] for row in rows if row["kind"] == "page"] == ["Home us old", "Łódź"]
    assert (summary["redirects"], dict(summary["skipped"])["http_404"], summary["damage"]) == (1, 2, [])

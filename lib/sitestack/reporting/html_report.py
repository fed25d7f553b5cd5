"""Renders the template of report.html, and checks where a report may be written."""

from importlib import resources
from typing import Any

from jinja2 import Environment, StrictUndefined

from sitestack.errors import InputError
from sitestack.io import storage

REPORT_FILE = "report.html"
_GENERATOR_TAG = b'<meta name="generator" content="sitestack">'


def render_report(**variables: Any) -> bytes:
    """Return report.html.jinja rendered with `variables`, as UTF-8.

    All values are HTML-escaped except `charts`, whose text Matplotlib has escaped.
    """
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(integer="{:,}".format, decimal="{:.3f}".format, percent="{:.0%}".format)
    template_file = resources.files("sitestack.reporting") / "report.html.jinja"
    template = environment.from_string(template_file.read_text(encoding="utf-8"))
    return template.render(**variables).encode()


def check_report_output(location: storage.Location) -> None:
    """Raise `InputError` if `location` holds anything other than an earlier report."""
    if not storage.is_present(location):
        return
    is_report = storage.get_file_info(location).is_file and _GENERATOR_TAG in storage.read_bytes(location)
    if not is_report:
        raise InputError(
            f"{location} is not sitestack's report, and writing would destroy it. "
            "Set `report` to another path."
        )

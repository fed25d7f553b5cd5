"""Recognizes web addresses and hyperlinks in table cells."""

from sitestack.web.urls import parse_address


def get_link_target(cell: str) -> str:
    """Return the target of `cell` if it is a workbook hyperlink, and otherwise `cell` itself."""
    return getattr(cell, "target", cell)


def looks_like_address(cell: str) -> bool:
    """Return whether `cell` contains a dot and parses as a web address."""
    return "." in cell and parse_address(cell) is not None

"""Finds each site's home page, following redirects, splash pages, refreshes and frames."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from sitestack.ingest.schema import HTML_ONLY_FIELDS, PAGE_FIELDS
from sitestack.views.attachments import REDIRECTS
from sitestack.views.images.page_images import PAGE_IMAGES_COLUMN
from sitestack.web.html.page_types import FRAMES, NOTICE_PAGE_TYPES, SPLASH
from sitestack.web.redirects import RedirectGraph, RedirectNode
from sitestack.web.urls import parse_address

# The stored columns that hold a page's running text.
PROSE_COLUMNS = ("title", "description", "text")
_MAX_SPLASH_PAGES = 3
_INVALID_URL_DEPTH = 99


class _Page(NamedTuple):
    row_index: int
    url: str
    page_type: str | None
    target_urls: list[str] | None
    text_length: int


def move_home_page_first(pages: pl.DataFrame) -> pl.DataFrame:
    """Return `pages`, a batch from `iter_site_batches`, with each site's home page in its first row.

    A home page that is a frameset is merged with its frames into one row.
    """
    redirects_by_site = defaultdict(list)
    for site, url, location in REDIRECTS.read_rows(pages).select("site", "url", "location").iter_rows():
        redirects_by_site[site].append(RedirectNode(url, 301, None, [location]))

    is_forwarding_root = pl.col("site").is_first_distinct() & (pl.col("leads_to").list.len() > 0)
    may_move = is_forwarding_root.any().over("site") | pl.col("site").is_in(list(redirects_by_site))
    indexed_pages = pages.with_row_index("row_index")
    candidates = indexed_pages.filter(may_move & (pl.len().over("site") > 1))
    home_row_indices = []
    for site_pages in candidates.partition_by("site"):
        rows = site_pages.select(
            "row_index", "url", "role", "leads_to", pl.col("text").str.len_chars()
        ).rows()
        redirects = redirects_by_site[site_pages["site"][0]]
        home_row_indices += _find_home_rows([_Page(*row) for row in rows], redirects)
    if not home_row_indices:
        return pages

    home_rows = pl.Series(home_row_indices, dtype=pl.UInt32)
    merged_columns = [
        _merge_column(name, data_type) for name, data_type in indexed_pages.schema.items() if name != "site"
    ]
    home_pages = indexed_pages[home_rows].group_by("site", maintain_order=True).agg(merged_columns)
    other_pages = indexed_pages.filter(~pl.col("row_index").is_in(home_rows.implode()))
    # The stable sort restores the order of sites and leaves each home page ahead of its site's other pages.
    return (
        pl.concat([home_pages.select(indexed_pages.columns), other_pages])
        .sort(pl.col("row_index").min().over("site"), maintain_order=True)
        .drop("row_index")
    )


def _merge_column(name: str, data_type: pl.DataType) -> pl.Expr:
    """Return the aggregation that merges the column `name` of a frameset and its frames."""
    column = pl.col(name)
    if name in PROSE_COLUMNS:
        return column.filter(column != "").str.join("\n")
    if name in HTML_ONLY_FIELDS:
        return column.str.join("")
    if name in (*PAGE_FIELDS.names, PAGE_IMAGES_COLUMN) and data_type == pl.List:
        return column.list.explode(empty_as_null=False, keep_nulls=False)
    if name == "digest":
        return column.bitwise_xor()
    if name == "language":
        return column.drop_nulls().first()
    return column.first()


def _find_home_rows(pages: list[_Page], redirects: list[RedirectNode]) -> list[int]:
    """Return the row indices of one site's home page and its frames, or none if it is just `pages[0]`."""
    pages_by_url = {page.url: page for page in pages}
    nodes = {page.url: RedirectNode(page.url, 200, page.page_type, page.target_urls or ()) for page in pages}
    graph = RedirectGraph([*nodes.values(), *redirects])

    first_node = nodes[pages[0].url]
    root = min([first_node, *redirects], key=lambda node: _compute_root_distance(node.url))
    home = next(iter(_resolve_pages(graph, [root.url, first_node.url])), first_node)
    home = _skip_splash_pages(home, graph, pages_by_url)
    home_nodes = _expand_frames(home, graph)
    if home_nodes == [first_node]:
        return []
    return [pages_by_url[node.url].row_index for node in home_nodes]


def _resolve_pages(graph: RedirectGraph, urls: Iterable[str]) -> list[RedirectNode]:
    """Return the distinct pages that `urls` lead to, except notices."""
    targets = (graph.follow_redirects(url).node for url in urls)
    return list(
        {node.url: node for node in targets if node and node.page_type not in NOTICE_PAGE_TYPES}.values()
    )


def _skip_splash_pages(
    node: RedirectNode, graph: RedirectGraph, pages_by_url: dict[str, _Page]
) -> RedirectNode:
    """Follow each splash page's first link to a frameset or to a page with over twice as much text."""
    for _ in range(_MAX_SPLASH_PAGES):
        if node.page_type != SPLASH:
            break
        splash_length = pages_by_url[node.url].text_length
        content_pages = [
            target
            for target in _resolve_pages(graph, node.target_urls)
            if target.page_type == FRAMES or pages_by_url[target.url].text_length > 2 * splash_length
        ]
        if not content_pages:
            break
        node = content_pages[0]
    return node


def _expand_frames(home: RedirectNode, graph: RedirectGraph) -> list[RedirectNode]:
    """Return `home` followed by its frames, including nested ones, in breadth-first order."""
    nodes = [home]
    for node in nodes:  # The loop also visits the nodes that it appends.
        if node.page_type == FRAMES:
            nodes += [frame for frame in _resolve_pages(graph, node.target_urls) if frame not in nodes]
    return nodes


def _compute_root_distance(url: str) -> tuple[int, int]:
    """Return a sort key: the depth of `url`, where a query adds one level, and the length of its host."""
    address = parse_address(url)
    if not address:
        return _INVALID_URL_DEPTH, 0
    return len(address.segments) + int("?" in url), len(address.host)

"""Formats the result of `explain` as text."""

import polars as pl

from sitestack.analysis.explanation import SiteExplanation
from sitestack.reporting.text_table import format_table

MAX_DISPLAYED_TERMS = 12
MAX_DISPLAYED_PAGES = 10


def format_explanation(explanation: SiteExplanation) -> str:
    """Return the base models' contributions, the top terms for both classes, and each view's pages."""
    contributions = pl.DataFrame(explanation.parts_table)
    sections = [_format_base_models(explanation, contributions), *_format_terms(explanation, contributions)]
    for view_name, urls in explanation.pages.items():
        sections.append(_format_pages(view_name, urls, has_query=view_name in explanation.query_views))
    return "\n\n".join(sections)


def _format_base_models(explanation: SiteExplanation, contributions: pl.DataFrame) -> str:
    prior = contributions.filter(pl.col("kind") == "prior")["push"].item()
    shares = sorted(explanation.shares.items(), key=lambda item: -abs(item[1]))
    table = format_table(["part", "share"], [("(prior)", prior), *shares, ("(sum)", explanation.score)])
    return f"The log-odds of '{explanation.label}' against '{explanation.rival}':\n{table}"


def _format_terms(explanation: SiteExplanation, contributions: pl.DataFrame) -> list[str]:
    """Return a section for the label and one for the runner-up class, if they have terms."""
    terms = (
        contributions.filter(pl.col("kind") == "term")
        .group_by("term")
        .agg(pl.col("push").sum(), pl.col("base_model").unique().sort().str.join(", "))
    )
    sections = []
    for class_name, sign in ((explanation.label, 1), (explanation.rival, -1)):
        support = pl.col("push") * sign
        top_terms = terms.filter(support > 0).sort(-support, "term").head(MAX_DISPLAYED_TERMS)
        if len(top_terms):
            rows = top_terms.select("term", "push", "base_model").rows()
            table = format_table(["term", "push", "base models"], rows)
            sections.append(f"Terms that contribute to '{class_name}':\n{table}")
    return sections


def _format_pages(view_name: str, urls: list[str], has_query: bool) -> str:
    selection = "chosen by BM25" if has_query else "the shallowest"
    lines = [f"Pages of the view {view_name} ({len(urls)}, {selection}):"]
    lines += [f"  {url}" for url in urls[:MAX_DISPLAYED_PAGES]]
    if len(urls) > MAX_DISPLAYED_PAGES:
        lines.append(f"  and {len(urls) - MAX_DISPLAYED_PAGES} more")
    return "\n".join(lines)

"""Extracts terms that describe a page's markup: class names, scripts, forms, meta tags and schema types."""

import re
from collections.abc import Iterator
from itertools import chain

from sitestack.utils.lines import join_lines
from sitestack.web.html.document import HtmlDocument

_MAX_TERMS = 3000
_MAX_TERM_LENGTH = 120
_CLASS_PREFIX = "class:"
_JSON_LD_TYPE = re.compile(r'"@type"\s*:[\s\[]*"([^"\n]{1,80})"')
# The term of these <meta> tags includes their content. For any other, it has only the name.
_META_NAMES_WITH_CONTENT = ("og:type", "generator", "twitter:card")


def extract_markup_terms(document: HtmlDocument) -> str:
    """Return the distinct `kind:value` terms of `document`, one per line, with class names last."""
    distinct_terms = dict.fromkeys(
        term[:_MAX_TERM_LENGTH] for term in _iter_element_terms(document) if term[-1] != ":"
    )
    terms = list(distinct_terms)[:_MAX_TERMS]
    class_names = document.get_distinct_words(
        "class", max_word_count=_MAX_TERMS - len(terms), max_word_bytes=_MAX_TERM_LENGTH - len(_CLASS_PREFIX)
    )
    if class_names:
        terms.append(class_names.replace("\0", f"\n{_CLASS_PREFIX}").removeprefix("\n"))
    return join_lines(terms)


def _iter_element_terms(document: HtmlDocument) -> Iterator[str]:
    item_types = document.get_attribute_values(document.find_by_attribute("itemtype"), "itemtype")
    return chain(
        _iter_meta_terms(document),
        _iter_script_terms(document),
        map(_format_schema_term, item_types),
        _iter_form_terms(document),
    )


def _iter_meta_terms(document: HtmlDocument) -> Iterator[str]:
    attribute_values = document.iter_attribute_values(
        document.find_by_name("meta"), "property", "name", "content"
    )
    for property_name, name, content in attribute_values:
        key = (property_name or name).lower()
        yield f"{key}:{content}" if key in _META_NAMES_WITH_CONTENT else f"meta:{key}"


def _iter_script_terms(document: HtmlDocument) -> Iterator[str]:
    scripts = document.find_by_name("script")
    attribute_values = document.iter_attribute_values(scripts, "src", "type")
    for script, (url, script_type) in zip(scripts.tolist(), attribute_values, strict=True):
        if url:
            host_and_path = url.partition("?")[0].split("//")[-1]
            yield f"script:{host_and_path}"
        elif script_type == "application/ld+json":
            yield from map(_format_schema_term, _JSON_LD_TYPE.findall(document.get_script_source(script)))


def _iter_form_terms(document: HtmlDocument) -> Iterator[str]:
    for action in document.get_attribute_values(document.find_by_name("form"), "action"):
        yield f"form:{action.partition('?')[0]}"
    controls = document.find_by_name("input", "select", "textarea")
    attribute_values = document.iter_attribute_values(controls, "type", "name")
    for tag_name, (input_type, name) in zip(document.get_tag_names(controls), attribute_values, strict=True):
        yield f"input:{input_type or tag_name}"
        yield f"field:{name}"


def _format_schema_term(schema_type: str) -> str:
    return f"schema:{schema_type.rpartition('/')[2]}"

"""The `records` table: one row for each page, redirect, image and failed capture, and a summary of each file.

A Delta commit covers one table, so keeping all of them in one makes the ingest of a file atomic.
"""

import pyarrow as pa

# Increment this when the same HTML would produce different fields.
EXTRACTOR_VERSION = 1

# The values of the column `kind`.
PAGE = "page"
REDIRECT = "redirect"
IMAGE = "image"
FAILED = "failed"
FILE = "file"

TIMESTAMP = pa.timestamp("us", tz="UTC")
_STRING_LIST = pa.list_(pa.string())

SUMMARY_TYPE = pa.struct(
    [
        ("ingested_at", TIMESTAMP),
        ("extractor", pa.int32()),
        ("units_filter", pa.string()),
        # If positive, an additional pass for the sites that the units reach by this many redirects.
        ("hop", pa.int32()),
        ("hop_filter", pa.string()),
        ("records", pa.int64()),
        ("pages", pa.int64()),
        ("html_pages", pa.int64()),
        ("forwarding_pages", pa.int64()),
        ("redirects", pa.int64()),
        ("images", pa.int64()),
        ("skipped", pa.map_(pa.string(), pa.int64())),
        ("damage", _STRING_LIST),
        ("error", pa.string()),
        # Counts of defects in records that were kept, such as `unreadable_fetched_at`.
        ("warnings", pa.map_(pa.string(), pa.int64())),
    ]
)

PAGE_FIELDS = pa.schema(
    [
        ("title", pa.string()),
        ("description", pa.string()),
        ("headings", _STRING_LIST),
        ("text", pa.string()),
        ("language", pa.string()),
        ("link_labels", _STRING_LIST),
        ("link_urls", _STRING_LIST),
        ("image_alts", _STRING_LIST),
        ("image_urls", _STRING_LIST),
        ("icons", _STRING_LIST),
        ("markup", _STRING_LIST),
        ("base_url", pa.string()),
        ("refresh_url", pa.string()),
        ("frame_urls", _STRING_LIST),
        ("role", pa.string()),
        ("leads_to", _STRING_LIST),
        ("digest", pa.int64()),
    ]
)
# The fields that a plain text page lacks. Spark writes these long lists several times faster as one string,
# so they are stored with a line break after each item.
HTML_ONLY_FIELDS = frozenset(
    ["headings", "link_labels", "link_urls", "image_alts", "image_urls", "icons", "markup"]
)

RECORDS_SCHEMA = pa.schema(
    [
        ("crawl", pa.string()),
        ("kind", pa.string()),
        ("file", pa.string()),
        ("fingerprint", pa.string()),
        ("offset", pa.int64()),
        ("url", pa.string()),
        ("fetched_at", TIMESTAMP),
        ("http_status", pa.int32()),
        ("location", pa.string()),
        *(field.with_type(pa.string()) if field.name in HTML_ONLY_FIELDS else field for field in PAGE_FIELDS),
        ("summary", SUMMARY_TYPE),
    ]
)

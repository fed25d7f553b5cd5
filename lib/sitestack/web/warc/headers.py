"""Parses the `Name: value` header syntax that WARC and HTTP share."""


def parse_headers(header_bytes: bytes) -> dict[str, str]:
    """Return the fields of `header_bytes`, keyed by lowercase name.

    Repeated `Content-Encoding` or `Transfer-Encoding` fields are joined into a comma-separated list. For any
    other repeated field, the last value is used.
    """
    headers: dict[str, str] = {}
    for line in header_bytes.decode(errors="replace").split("\n"):
        name, _, value = line.partition(":")
        name = name.strip().lower()
        value = value.strip()
        if name in headers and name.endswith("-encoding"):
            value = f"{headers[name]},{value}"
        headers[name] = value
    return headers

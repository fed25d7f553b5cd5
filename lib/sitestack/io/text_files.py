"""Decodes text files. The encoding is never guessed, because a wrong encoding can decode without error."""

from w3lib.encoding import read_bom

from sitestack.errors import InputError


def decode_text(data: bytes, name: str, encoding: str = "utf-8", remedy: str = "Save it as UTF-8.") -> str:
    """Decode `data` by its byte order mark, or else as `encoding`. `name` and `remedy` go into the error."""
    bom_encoding, bom = read_bom(data)
    encoding = bom_encoding or encoding
    try:
        return data[len(bom or b"") :].decode(encoding)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name} was read as {encoding.upper()}, and line {line_number} is not valid in that encoding. "
            + remedy
        ) from None
    except LookupError:
        raise InputError(f"The encoding '{encoding}' is unknown. Use a name such as windows-1252.") from None

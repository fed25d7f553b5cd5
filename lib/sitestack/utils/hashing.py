"""Fingerprints of Python values."""

from xxhash import xxh3_128_hexdigest


class VerbatimRepr(str):
    """A string that is its own `repr`, so that a stored fingerprint does not depend on class names."""

    def __repr__(self) -> str:
        return str(self)


def compute_fingerprint(*values: object) -> str:
    """Return a 128-bit hash of the `repr` of `values`, in hexadecimal."""
    return xxh3_128_hexdigest(repr(values).encode())

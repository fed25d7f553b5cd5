"""Makes untrusted text, such as a class name or a term, safe to show on one line of a terminal."""

import re

# C0 and C1 controls, Unicode's line and paragraph separators, and its bidirectional overrides and isolates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    """Return `text` with U+FFFD in place of each control character, including line breaks and tabs."""
    return _CONTROL_CHARACTER.sub("\ufffd", text)

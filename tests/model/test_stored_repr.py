"""The `searches` table is keyed by a config's stored repr, so a change to it restarts interrupted searches.

Each .txt file in stored_repr/ is `repr(load_config(path))` of its .yaml file at commit 6813683.
"""

from pathlib import Path

import pytest

from sitestack.config.loader import load_config
from sitestack.config.stored_repr import format_stored_repr

FIXTURE_DIRECTORY = Path(__file__).with_name("stored_repr")


@pytest.mark.parametrize("name", ["minimal", "every_section"])
def test_stored_repr_equals_the_released_repr(name):
    config = load_config(FIXTURE_DIRECTORY / f"{name}.yaml")
    expected = (FIXTURE_DIRECTORY / f"{name}.txt").read_text().strip()
    assert repr(format_stored_repr(config)) == expected

"""The union of two lists of units."""

from random import Random

import pytest

from sitestack.errors import InputError
from tests.datasets.test_tables import parse_units


def test_units_with_equal_ids_get_the_newer_cells():
    older = parse_units("id,site,region\n1,a.example,North\n2,b.example,South\n3,,South")
    merged = older.merge_units(parse_units("ID,Site,size\n3,c.example,9\n1,a.example,5\n4,,7"))
    assert merged.columns == {
        "id": ["1", "2", "3", "4"],
        "site": ["a.example", "b.example", "c.example", ""],
        "region": ["North", "South", "South", ""],
        "size": ["5", "", "9", "7"],
    }


@pytest.mark.parametrize("seed", range(5))
def test_merging_a_subset_without_ids_adds_no_units(seed):
    random = Random(seed)
    rows = [f"{random.choice(['', 'a.example', f'firm{index}.example'])},North" for index in range(30)]
    all_units = parse_units("\n".join(["site,region", *rows]))
    subset = parse_units("\n".join(["site,region", *random.sample(rows, 20)]))
    assert all_units.merge_units(subset) == all_units
    assert sorted(subset.merge_units(all_units).raw_addresses) == sorted(all_units.raw_addresses)


def test_row_numbers_as_ids_are_rejected():
    with pytest.raises(InputError, match=r"1 is a\.example and c\.example"):
        parse_units("id,site\n1,a.example\n2,b.example").merge_units(
            parse_units("id,site\n1,c.example\n2,d.example")
        )

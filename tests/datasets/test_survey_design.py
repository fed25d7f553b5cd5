import pytest

from sitestack.datasets.classes import map_labels_to_classes, select_certain_negatives
from sitestack.datasets.design_columns import parse_weights
from sitestack.datasets.labels import Columns
from sitestack.datasets.survey_design import SurveyColumns, match_rows_to_units, normalize_groups, read_design
from sitestack.datasets.tables.formats import parse_table
from sitestack.datasets.units import Units
from sitestack.errors import InputError

REGISTER = "id,site,size\n1,a.example,Big\n2,b.example,small\n3,b.example,Small \n4,,small\n5,c.example,small"
UNITS = Units.from_table(parse_table("units.csv", REGISTER.encode()), None, None)


def read_weights(text, **survey_columns):
    """Return the weight of each sampled unit, by its index in UNITS."""
    table = parse_table("labels.csv", text.encode())
    unit_indexes = match_rows_to_units(table, range(len(table.row_numbers)), Columns(), UNITS)
    responses = {unit_index: (row_index, 0) for row_index, unit_index in enumerate(unit_indexes)}
    design, _ = read_design(table, responses, SurveyColumns(**survey_columns), UNITS)
    return dict(zip(design.units.tolist(), design.weights.tolist(), strict=True))


def test_weights_sum_to_stratum_sizes():
    assert read_weights("id,label\n1,x\n3.0,x\n4,x", stratum="Size") == {0: 1, 2: 2, 3: 2}


def test_weight_column_is_scaled_to_population_size():
    assert read_weights("site;label;Weight\nWWW.A.example;x;0,5\nhttp://c.example/;x;2") == {0: 1, 4: 4}


def test_census_has_unit_weights():
    assert read_weights(REGISTER) == dict.fromkeys(range(5), 1)


@pytest.mark.parametrize(
    ("text", "survey_columns", "message"),
    [
        ("id,label\n1,x\n9,x", {}, r"name no unit of the population: 3 \(9\)"),
        ("site,label\na.example,x\nb.example,x", {}, "name several units"),
        ("site,label\na.example,x\n,x", {}, r"no unit of the population: 3 \(empty\)"),
        ("id,label\n2,x\n3,x", {"stratum": "size"}, "No unit of the stratum Big"),
        ("id,label,stratum\n2,x,a\n3,x,b", {}, "Strata need their sizes"),
        ("id,label,weight\n2,x,1\n3,x,", {}, "a number above 0"),
        ("id,label,wgt_final\n2,x,1.5\n3,x,3", {}, "wgt_final could hold sampling weights"),
        ("id,label,FinalWeight,weight\n2,x,1,1\n3,x,3,2", {}, "FinalWeight, weight could hold"),
        ("id,label,stratum_code\n2,x,a\n3,x,b", {}, "stratum_code could hold strata"),
        ("id,label\n2,x\n3,x", {"weight": "wieght"}, "no column 'wieght'"),
    ],
)
def test_design_that_would_bias_the_estimate_is_rejected(text, survey_columns, message):
    with pytest.raises(InputError, match=message):
        read_weights(text, **survey_columns)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "2.125"],
        ["1,234.5", "2.125"],
        ["1.234,5", "2,125"],
        ["1\xa0234,50", "2,125"],
        ["1.2345E3", "2.125"],
    ],
)
def test_weights_are_parsed_in_locale_formats(cells):
    assert parse_weights(cells, "").tolist() == [1234.5, 2.125]


@pytest.mark.parametrize("cells", [["1,250", "7"], ["1.250", "980", "12.000"]])
def test_ambiguous_decimal_mark_is_rejected(cells):
    with pytest.raises(InputError, match=r"could be 1250 or 1\.25.*`design\.decimal='point'`"):
        parse_weights(cells, "")


@pytest.mark.parametrize(("decimal", "expected"), [("point", [1.25, 980]), ("comma", [1250, 980])])
def test_explicit_decimal_mark_is_applied(decimal, expected):
    assert parse_weights(["1.250", "980"], "", decimal).tolist() == expected


def test_numeric_cells_are_not_ambiguous():
    table = parse_table("a.jsonl", b'{"weight": 1.125}\n{"weight": 980}')
    assert parse_weights(table.columns["weight"], "").tolist() == [1.125, 980]


@pytest.mark.parametrize(("weight", "expected"), [("wgt_final", {1: 1, 2: 4}), ("none", {1: 2.5, 2: 2.5})])
def test_candidate_weight_column_is_selected_or_disabled(weight, expected):
    assert read_weights("id,label,wgt_final\n2,x,1\n3,x,4", weight=weight) == expected


def test_unselected_column_that_sums_to_population_size_is_rejected():
    units = Units([str(index) for index in range(600)], [""] * 600, {})
    table = parse_table(
        "a.csv", "\n".join(["id,d_k", *(f"{index},{10 + index % 2 * 10}" for index in range(40))]).encode()
    )
    with pytest.raises(InputError, match="d_k could hold sampling weights"):
        read_design(table, {index: (index, 0) for index in range(40)}, SurveyColumns(), units)


def test_na_is_not_a_missing_group():
    assert normalize_groups(["NA", "MI", ""]) == ["NA", "MI", "(missing)"]


@pytest.mark.parametrize(
    ("label", "names"), [("refused", ["not shop", "shop"]), ("0", ["-1", "1"]), ("N", ["F", "T"])]
)
def test_an_unknown_label_is_not_negative(label, names):
    with pytest.raises(InputError, match=f"no class '{label}'"):
        map_labels_to_classes([label, names[0]], names)


def test_non_response_and_misspellings_in_the_rest_are_not_certain_negatives():
    rest_counts = {"blog": 50, "ship": 9, "forum": 1, "Refused": 20, "shpo": 1}
    assert select_certain_negatives(rest_counts, "shop") == ["blog", "ship", "forum"]


def test_group_spellings_are_normalized():
    assert normalize_groups(["North", "north ", "North", "", "NULL"]) == ["North"] * 3 + ["(missing)"] * 2


def test_label_spellings_map_to_model_classes():
    assert map_labels_to_classes(["TRUE", "0", " Yes"], ["no", "yes"]) == {"TRUE": 1, "0": 0, " Yes": 1}
    assert map_labels_to_classes(["Shop", "blog"], ["not shop", "shop"], ["Blog"]) == {"Shop": 1, "blog": 0}
    assert map_labels_to_classes(["2.0", "1"], ["1", "2", "3"]) == {"2.0": 1, "1": 0}


def test_misspelled_label_error_suggests_a_class():
    with pytest.raises(InputError, match=r"no class 'blgo'. Did you mean 'blog'"):
        map_labels_to_classes(["blgo"], ["blog", "shop"])

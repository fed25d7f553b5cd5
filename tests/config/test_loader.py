import pytest

from sitestack.config.loader import list_preset_names, load_config
from sitestack.errors import InputError
from sitestack.spark.stages.training import check_config

ALIAS_BOMB = "seed:\n- &a0 x\n" + "".join(f"- &a{level + 1} [{f'*a{level},' * 10}]\n" for level in range(6))


@pytest.mark.parametrize("name", list_preset_names())
def test_preset_is_valid(name):
    config = load_config(name)
    # Checking the encoder would download it.
    check_config(
        config.select_views({analyzer.view for analyzer in config.analyzers if not analyzer.is_embedding})
    )


@pytest.mark.parametrize("name", list_preset_names())
def test_preset_round_trips_through_json(name):
    config = load_config(name)
    assert config.model_validate(config.model_dump(mode="json")) == config


def test_innovation_preset_matches_the_paper():
    config = load_config("innovation")
    assert (config.folds, config.views["links"].pages) == (10, 1)
    assert [base_model.learner for base_model in config.base_models.values()] == ["bernoulli_nb"] * 2 + [
        "multinomial_nb"
    ]


def test_overrides_take_precedence_over_file_and_parent(tmp_path):
    (tmp_path / "parent.yaml").write_text("extends: innovation\nseed: 7\nfolds: 4")
    child = "extends: parent.yaml\nbase_models: {links: null}\nviews: {big_document: {query: 'łódź, b*'}}"
    (tmp_path / "child.yaml").write_text(child, encoding="utf-8-sig", newline="\r\n")
    config = load_config(tmp_path / "child.yaml", ["folds=6", "base_models.description.features=5"])
    assert (config.seed, config.folds, list(config.base_models)) == (7, 6, ["description", "big_document"])
    assert config.base_models["description"].features == 5
    assert config.views["big_document"].query == ("łódź", "b*")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("folds: 3\nfolds: 4", "'folds' is set twice"),
        ("folds: many", "at folds"),
        ("meta: {lerner: svm}", "Did you mean 'learner'"),
        ("extends: c.yaml", "extends itself"),
        ("decision: {recall: 0.9, precision: 0.9}", "not both"),
        ("decision: {recall: 90}", "at decision.recall"),
        ("base_models: {a: {view: nowhere, learner: complement_nb}}", "no view 'nowhere'"),
        (
            "base_models: {a: {view: text, learner: averaged_nb, weighting: tfidf}}",
            "needs `weighting: binary`",
        ),
        ("base_models: {a: {view: text, learner: complement_nb, terms: embedding}}", "an embedding has none"),
        ("base_models: {a: {view: text, learner: svm, passages: 2}}", "needs `terms: embedding`"),
        ("base_models: {a: {view: text, learner: forest}}", "Did you mean 'random_forest'"),
        ("meta: {originals: {view: text}}", "pooled takes no params, grid or originals"),
        ("- a list", "must contain a YAML mapping"),
        ("a: [", "not valid YAML"),
        pytest.param("seed: " + "[" * 5000 + "]" * 5000, "nested more than 20 levels", id="deep"),
        pytest.param(ALIAS_BOMB, "aliases expanded it has more than 100,000 values", id="aliases"),
        ("views: &a {text: *a}", "alias refers to a value that contains it"),
    ],
)
def test_invalid_config_error_states_the_cause(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")


def test_no_break_spaces_are_whitespace(tmp_path):
    (tmp_path / "a.yaml").write_text("decision:\n\xa0\xa0recall:\xa00.9", encoding="utf-8")
    assert load_config(tmp_path / "a.yaml").decision.recall == 0.9


def test_empty_file_is_rejected(tmp_path):
    (tmp_path / "a.yaml").write_text("")
    with pytest.raises(InputError, match="must contain a YAML mapping"):
        load_config(tmp_path / "a.yaml")

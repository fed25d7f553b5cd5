"""Builds a Config from a preset or YAML file and `key=value` overrides."""

from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import yaml
from pydantic import ValidationError

from sitestack.config.schema import Config
from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion
from sitestack.io import storage
from sitestack.io.text_files import decode_text

Overrides = Sequence[str] | Mapping[str, Any]
ConfigTree = dict[str, Any]

MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 100_000
_PRESETS = resources.files("sitestack.presets")


def list_preset_names() -> list[str]:
    """Return the sorted names of the built-in configs."""
    return sorted(
        file.name.removesuffix(".yaml") for file in _PRESETS.iterdir() if file.name.endswith(".yaml")
    )


def load_config(source: storage.Location | Config = "default", overrides: Overrides = ()) -> Config:
    """Load and validate a config.

    Args:
        source: A preset name, the location of a YAML file, or a `Config`.
        overrides: Values that replace those of `source`, as "key=value" strings with YAML values or as a
            mapping. Keys are dotted paths such as `crawl.depth`. A null value removes the key.

    Raises:
        InputError: `source` cannot be read, or the resulting config is invalid.
    """
    tree = source.model_dump() if isinstance(source, Config) else _load_tree(str(source), ())
    if not isinstance(overrides, Mapping):
        overrides = _parse_overrides(overrides)
    for key, value in overrides.items():
        tree = _merge_trees(tree, _expand_dotted_key(key, value))
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise InputError(_format_validation_error(error)) from None


def _expand_dotted_key(key: str, value: Any) -> ConfigTree:
    """Return {"a": {"b": value}} for the key "a.b"."""
    if key.count(".") >= MAX_YAML_DEPTH:
        raise InputError(f"The config key {key[:40]}... is nested more than {MAX_YAML_DEPTH} levels deep.")
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def _format_validation_error(error: ValidationError) -> str:
    details = error.errors()[0]
    key = ".".join(map(str, details["loc"]))
    location = f"In the config at {key}" if key else "In the config"
    problem = details["msg"].removeprefix("Value error, ")
    if details["type"] not in ("value_error", "missing"):
        problem += f", not {details['input']!r}"
    return f"{location}: {problem}"


def _parse_overrides(overrides: Sequence[str]) -> ConfigTree:
    values: ConfigTree = {}
    for override in overrides:
        key, separator, text = override.partition("=")
        if not separator:
            raise InputError(f"`overrides` takes key=value, such as folds=10, not '{override}'.")
        value = _parse_yaml(text, f"The value of {key} in `overrides`")
        if values.setdefault(key.strip(), value) != value:
            raise InputError(f"`overrides` gives {key} twice with different values. Give it once.")
    return values


class _StrictLoader(yaml.SafeLoader):
    """Rejects repeated keys, and documents over MAX_YAML_DEPTH or MAX_YAML_NODES with aliases expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        # For each composed node, its node count and height with aliases expanded.
        self._extents: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._depth += 1
        if self._depth > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"it is nested more than {MAX_YAML_DEPTH} levels deep")
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        assert node is not None
        self._depth -= 1
        if not is_alias:
            self._extents[id(node)] = self._measure_node(node)
        elif id(node) not in self._extents:
            raise yaml.YAMLError("an alias refers to a value that contains it")
        return node

    def _measure_node(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            children = []
        elif isinstance(node, yaml.MappingNode):
            children = [child for pair in node.value for child in pair]
        else:
            children = node.value
        extents = [self._extents[id(child)] for child in children]
        node_count = 1 + sum(count for count, _ in extents)
        height = 1 + max((height for _, height in extents), default=0)
        if node_count > MAX_YAML_NODES:
            raise yaml.YAMLError(f"with aliases expanded it has more than {MAX_YAML_NODES:,} values")
        if height > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"with aliases expanded it is more than {MAX_YAML_DEPTH} levels deep")
        return node_count, height

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Reject a repeated key, with which PyYAML would silently replace the first value."""
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str, name: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def _read_yaml_mapping(source: str) -> ConfigTree:
    if source.lower() in list_preset_names():
        text = (_PRESETS / f"{source.lower()}.yaml").read_text(encoding="utf-8")
    elif storage.is_present(source):
        text = decode_text(storage.read_bytes(source), source)
    else:
        raise InputError(
            f"'{source}' is neither a preset nor a file. {format_suggestion(source, list_preset_names())}"
        )
    # Text pasted from web pages may contain no-break spaces, which YAML does not treat as whitespace.
    tree = _parse_yaml(text.replace("\xa0", " "), source)
    if not isinstance(tree, dict):
        raise InputError(f"{source} must contain a YAML mapping, written as `key: value`.")
    return tree


def _resolve_parent(parent: str, source: str) -> str:
    """Return the `extends` value `parent`, with a relative path resolved against `source`'s directory."""
    if parent.lower() in list_preset_names() or parent.startswith("/") or "://" in parent:
        return parent
    directory = storage.make_absolute(source).rpartition("/")[0]
    return storage.make_absolute(f"{directory}/{parent}")


def _load_tree(source: str, extended_by: tuple[str, ...]) -> ConfigTree:
    """Return `source` merged into the config that it extends. `extended_by` detects cycles."""
    if source in extended_by:
        raise InputError(f"The config {source} extends itself.")
    tree = _read_yaml_mapping(source)
    if source.lower() == "default":
        return tree
    if parent := tree.pop("extends", None):
        parent_tree = _load_tree(_resolve_parent(str(parent), source), (*extended_by, source))
        return _merge_trees(parent_tree, tree)
    defaults = _load_tree("default", ())
    if "base_models" in tree:
        # Without `extends`, the file's base models replace the default ones, and its views replace the
        # default views of the same names instead of being merged with them.
        defined_views = tree["views"] if isinstance(tree.get("views"), dict) else {}
        views = {name: view for name, view in defaults["views"].items() if name not in defined_views}
        defaults = {**defaults, "views": views, "base_models": {}}
    return _merge_trees(defaults, tree)


def _merge_trees(base: ConfigTree, update: ConfigTree) -> ConfigTree:
    """Merge `update` into `base` recursively. None removes a key of `base`.

    Changing `learner` discards the inherited `params` and `grid`, which are specific to a learner.
    """
    merged = dict(base)
    if "learner" in update and update["learner"] != base.get("learner"):
        merged.pop("params", None)
        merged.pop("grid", None)
    for key, value in update.items():
        if value is None and key in base:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge_trees(merged[key], value)
        else:
            merged[key] = value
    return merged

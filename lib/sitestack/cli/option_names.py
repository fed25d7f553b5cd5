"""Rewrites the Python names in the library's messages as the command line spells them.

The library writes a parameter as `name`, an argument as `name='value'` or `name=True`, and a command as
`name()` or `name(parameter='value')`, each between backticks.
"""

import re

OPTIONS_BY_PARAMETER = {
    **{
        name: "--" + name.replace("_", "-")
        for name in (
            "allow_stale", "base_url", "by", "config", "count", "crawl", "encoding", "labels", "labels_crawl",
            "max_distance", "min_scored", "model", "out", "report", "sample", "sheet", "since", "site_column",
            "top_classes", "top_terms", "units", "workspace",
        )
    },
    **{f"columns.{name}": f"--{name}-column" for name in ("site", "id", "label", "fold", "group")},
    **{f"columns.{name}": f"--{name}" for name in ("positive", "negative", "encoding", "sheet")},
    "columns.units_sheet": "--units-sheet",
    "design.weight": "--weight-column",
    "design.stratum": "--stratum-column",
    "design.decimal": "--decimal",
    "crawl.allowed_networks": "--allow-private",
    "inputs": "INPUT",
    "overrides": "--set",
}  # fmt: skip
SUBCOMMANDS_BY_FUNCTION = {"train_tagger": "nlp tagger", "convert_entity_model": "nlp entities"}
_ARGUMENT_PATTERN = re.compile(r"`(?P<name>[a-z_.]+)(?:=(?:True|\[?'(?P<value>[^`]*)'\]?))?`")
_COMMAND_PATTERN = re.compile(r"`(?P<name>[a-z_]+)\((?:\w+='(?P<argument>\w+)')?\)`")


def to_option_names(message: str) -> str:
    """Return `message` with options in place of parameters, and subcommands in place of functions."""
    return _COMMAND_PATTERN.sub(_format_command, _ARGUMENT_PATTERN.sub(_format_option, message))


def _format_option(match: re.Match[str]) -> str:
    if match["name"] not in OPTIONS_BY_PARAMETER:
        return match[0]
    return " ".join(filter(None, [OPTIONS_BY_PARAMETER[match["name"]], match["value"]]))


def _format_command(match: re.Match[str]) -> str:
    words = ["sitestack", SUBCOMMANDS_BY_FUNCTION.get(match["name"], match["name"]), match["argument"]]
    return f"`{' '.join(filter(None, words))}`"

"""The commands of the command line, by the words that invoke them."""

import typer

from sitestack.cli.options import app

_ROOT_COMMANDS = typer.main.get_command(app).commands
COMMANDS = {
    **{name: command for name, command in _ROOT_COMMANDS.items() if name != "nlp"},
    **{f"nlp {name}": command for name, command in _ROOT_COMMANDS["nlp"].commands.items()},
}

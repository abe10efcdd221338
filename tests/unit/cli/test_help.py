import shlex

import pytest
from click.testing import CliRunner

from unstale.cli.main import COMMANDS, main


@pytest.mark.parametrize("words", [[], *([name] for name in COMMANDS)], ids=str)
def test_each_help_fits_a_terminal_and_has_examples_that_parse(words):
    text = CliRunner().invoke(main, [*words, "--help"], prog_name="unstale", terminal_width=80).output
    assert max(map(len, text.splitlines())) <= 80
    examples = text.partition("Examples:\n")[2].partition("\n\n")[0].splitlines()
    assert examples
    for line in examples:
        [command] = [part for part in line.split("|") if part.split()[0] == "unstale"]
        _, name, *arguments = shlex.split(command, comments=True)
        main.get_command(None, name).make_context(name, arguments)

"""Runs the command line in this process."""

import io
import json
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from conjugacy.cli.arguments import parser
from conjugacy.cli.main import main

FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*")


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code != 2, self.err
        return json.loads(self.out)


def run(command):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            code = main(shlex.split(command))
        except SystemExit as stop:
            code = stop.code
    done = Run(code, out.getvalue(), err.getvalue())
    if "--help" not in command:
        assert not suggested_in_vain(command, done), done
    return done


def flags_by_command():
    (commands,) = parser()._subparsers._group_actions
    return {name: set(sub._option_string_actions) for name, sub in commands.choices.items()}


def suggested_in_vain(command, done):
    """The flags in the output that neither this command has, nor one that the output names."""
    text, flags = " ".join(f"{done.out} {done.err}".split()), flags_by_command()
    named = [*command.split()[:1], *re.findall(r"(?:conjugacy|from) '?(\w+)", text)]
    real = {"--help", "--version", *FLAG.findall(command)}.union(*(flags.get(n, ()) for n in named))
    return set(FLAG.findall(text)) - real


def mistake(command):
    """The one line that a mistake earns."""
    done = run(command)
    assert (done.code, done.out) == (2, "") and len(done.err.splitlines()) == 1, done
    return done.err

"""Runs the command line in this process."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from conjugacy.cli.main import main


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
    return Run(code, out.getvalue(), err.getvalue())


def mistake(command):
    """The one line that a mistake earns."""
    done = run(command)
    assert (done.code, done.out) == (2, "") and len(done.err.splitlines()) == 1, done
    return done.err

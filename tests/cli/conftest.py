import json
from types import SimpleNamespace

import pytest

from kernsens.cli import main


@pytest.fixture
def kernsens(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, and checks the form of any refusal."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if status:
            assert (status, out) == (2, "")
            assert err.splitlines()[-1].startswith("kernsens: error: ")
        record = json.loads(out) if "--json" in arguments and not status else None
        return SimpleNamespace(status=status, out=out, err=err, json=record)

    return run

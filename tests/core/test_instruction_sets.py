import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from calls import CALLS
from kernsens import _core
from plain import assert_close


def run(isa, code):
    environment = os.environ | {"KERNSENS_ISA": isa}
    return subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        cwd=Path(__file__).parents[1],
        capture_output=True,
    )


@pytest.mark.parametrize("isa", [isa for isa in _core.AVAILABLE if isa != _core.ISA])
def test_every_instruction_set_agrees(isa):
    code = """
import pickle, sys, calls, kernsens
results = {name: call() for name, call in calls.CALLS.items()}
pickle.dump((kernsens._core.ISA, results), sys.stdout.buffer)"""
    used, results = pickle.loads(run(isa, code).stdout)
    assert used == isa
    for name, call in CALLS.items():
        for theirs, ours in zip(results[name], call(), strict=True):
            assert_close(theirs, ours, 1e-8)


def test_an_unknown_instruction_set_is_refused():
    assert (
        b"KERNSENS_ISA is 'mmx', but this machine and build offer"
        in run("mmx", "import kernsens").stderr
    )

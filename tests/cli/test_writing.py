"""Destinations that are not ordinary files."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kernsens._base.files import atomic_write

SCREEN = ["screen", "runs.csv", "-y", "3", "--method", "hsic"]


@pytest.fixture(autouse=True)
def runs(kernsens):
    np.savetxt("runs.csv", np.random.default_rng(0).random((20, 3)))


def test_a_read_only_file_is_kept(kernsens):
    Path("out.csv").write_text("precious")
    Path("out.csv").chmod(0o444)
    assert "out.csv: the file is read-only" in kernsens(*SCREEN, "-o", "out.csv").err
    with pytest.raises(PermissionError), atomic_write("out.csv"):
        pass
    assert Path("out.csv").read_text() == "precious"


def test_a_pipe_is_written_through(kernsens):
    os.mkfifo("out.csv")
    reader = os.open("out.csv", os.O_RDONLY | os.O_NONBLOCK)
    assert kernsens(*SCREEN, "-o", "out.csv").status == 0
    assert os.read(reader, 6) == b"input,"
    os.close(reader)
    assert Path("out.csv").is_fifo()


def test_a_failed_write_names_the_file_and_keeps_the_old_one(kernsens, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.csv").write_text("precious")
    monkeypatch.setattr(os, "fsync", full)
    assert "out.csv: No space left" in kernsens(*SCREEN, "-o", "out.csv").err
    assert Path("out.csv").read_text() == "precious"
    assert sorted(os.listdir()) == ["out.csv", "runs.csv"]


@pytest.mark.parametrize("closing", [">&-", "2>&-"])
def test_closed_streams(closing):
    command = ["sh", "-c", f'"$@" {closing}', "sh", sys.executable, "-m", "kernsens", *SCREEN]
    run = subprocess.run([*command, "-o", "out.csv"], capture_output=True, text=True)
    assert run.returncode == 0
    assert "Traceback" not in run.stderr
    assert "note" not in run.stdout
    assert Path("out.csv").read_text().startswith("input,")

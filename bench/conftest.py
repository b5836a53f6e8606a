"""Times each piece of work beside a peer or a limit, and prints one table of ratios.

A missed target is reported in the table; it fails nothing.
"""

import json
import time
from pathlib import Path

import pytest
import threadpoolctl

from kernsens._core import ISA
from markdown_tables import markdown_table

ROWS = {}
BUDGET = 1.0  # seconds of repeats for each side; the best time counts


def pytest_addoption(parser):
    parser.addoption("--save", type=Path, help="write the ratios to this JSON file")
    parser.addoption("--compare", type=Path, help="show the ratios of a saved run beside these")


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def repeats(first):
    return max(min(int(BUDGET / first), 50), 1)


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


class Race:
    def __init__(self, benchmark):
        self.benchmark = benchmark

    @staticmethod
    def best(work):
        first = once(work)  # which may include compiling
        return first if first > 30 else min(first, *(once(work) for _ in range(repeats(first))))

    def ours(self, work):
        time.sleep(0.2)  # a peer's BLAS threads spin for a while after their work
        self.benchmark.pedantic(work, rounds=repeats(once(work)))
        return self.benchmark.stats.stats.min

    def record(self, name, ours, other, value, at_least=None, at_most=None, unit="×"):
        goal = f"≥ {at_least:g}" if at_least else f"≤ {at_most:g}" if at_most else ""
        missed = (at_least and value < at_least) or (at_most and value > at_most)
        shown = f"{float(f'{value:.3g}'):,g}{unit}"
        ROWS[name] = [duration(ours), other, shown, f"{goal}, **missed**" if missed else goal]

    def faster(self, name, work, peer_name, peer, at_least=None, scale=1):
        """`scale` multiplies the peer's time, if it did only part of the work."""
        theirs, ours = scale * self.best(peer), self.ours(work)
        other = f"{peer_name}, {duration(theirs)}"
        self.record(name, ours, other, theirs / ours, at_least=at_least, unit="× faster")

    def within(self, name, work, limit_name, limit, at_most=None):
        theirs, ours = self.best(limit), self.ours(work)
        other = f"{limit_name}, {duration(theirs)}"
        self.record(name, ours, other, ours / theirs, at_most=at_most, unit="× its time")


@pytest.fixture
def race(benchmark):
    return Race(benchmark)


@pytest.fixture
def one_thread():
    with threadpoolctl.threadpool_limits(1):
        yield


def pytest_terminal_summary(terminalreporter, config):
    header, rows = ["work", "kernsens", "beside", "result", "target"], dict(ROWS)
    if saved := config.getoption("--compare"):
        earlier = json.loads(saved.read_text())
        header.append("saved result")
        rows = {name: [*row, earlier.get(name, [""] * 3)[2]] for name, row in rows.items()}
    kernels = {info.get("architecture") for info in threadpoolctl.threadpool_info()} - {None}
    terminalreporter.write_line(f"\nInstruction set {ISA}; BLAS kernels {', '.join(kernels)}\n")
    terminalreporter.write_line(
        markdown_table(header, [[name, *row] for name, row in rows.items()])
    )
    if path := config.getoption("--save"):
        path.write_text(json.dumps(ROWS, indent=1))

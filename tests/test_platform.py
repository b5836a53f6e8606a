"""The limits of containers and batch schedulers, from mock control groups and environments."""

import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import kernsens as ks
from kernsens._base import platform as _platform
from kernsens._base.platform import memory_limit, usable_cores
from kernsens._base.schedule import Scheduler

CORES, MB = 64, 2**20
NO_V1_LIMIT = 9223372036854771712


@pytest.fixture(autouse=True)
def groups(tmp_path, monkeypatch):
    """A machine of 64 cores without limits, and a function that puts us in control groups."""

    def join(memberships, files):
        (tmp_path / "memberships").write_text(memberships)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    for name in [name for name in os.environ if name.startswith(("SLURM_", "OMP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(CORES), raising=False)
    monkeypatch.setattr(_platform, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_platform, "_HIERARCHIES", tmp_path)
    for name in "_group_cores", "_group_bytes":
        monkeypatch.setattr(_platform, name, getattr(_platform, name).__wrapped__)
    return join


GROUPS = {
    "container, version 2": ("0::/\n", {"cpu.max": "250000 100000", "memory.max": 300 * MB}),
    "container, version 1, which sees its own group as the top": (
        "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/other\n",
        {
            "cpu/cpu.cfs_quota_us": 150_000,
            "cpu/cpu.cfs_period_us": 50_000,
            "memory/memory.limit_in_bytes": 300 * MB,
        },
    ),
    "job, version 2, limited above its own group": (
        "0::/slurm/job_7/step_0\n",
        {
            "slurm/cpu.max": "800000 100000",
            "slurm/job_7/cpu.max": "300000 100000",
            "slurm/job_7/memory.max": 300 * MB,
            "slurm/job_7/step_0/cpu.max": "max 100000",
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_8/memory.max": MB,
        },
    ),
    "job, version 1": (
        "4:memory:/slurm/job_7\n1:cpu:/slurm/job_7\n0::/\n",
        {
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100_000,
            "cpu/slurm/job_7/cpu.cfs_quota_us": 300_000,
            "cpu/slurm/job_7/cpu.cfs_period_us": 100_000,
            "memory/memory.limit_in_bytes": NO_V1_LIMIT,
            "memory/slurm/job_7/memory.limit_in_bytes": 300 * MB,
        },
    ),
}


@pytest.mark.parametrize("case", GROUPS)
def test_control_groups_limit_cores_and_memory(case, groups):
    groups(*GROUPS[case])
    assert (usable_cores(), memory_limit()) == (3, 300 * MB)


def test_groups_without_limits_change_nothing(groups):
    without_groups = usable_cores(), memory_limit()
    groups("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"})
    assert (usable_cores(), memory_limit()) == without_groups
    assert usable_cores() == CORES


@pytest.mark.parametrize(
    ("name", "value", "cores"),
    [
        ("OMP_NUM_THREADS", "1", 1),
        ("OMP_NUM_THREADS", "4,2", 4),
        ("OMP_NUM_THREADS", "1000", CORES),
        ("OMP_NUM_THREADS", "0", CORES),
        ("OMP_NUM_THREADS", "", CORES),
        ("OMP_NUM_THREADS", "many", CORES),
        ("SLURM_CPUS_PER_TASK", "6", 6),
    ],
)
def test_the_environment_limits_cores(name, value, cores, monkeypatch):
    monkeypatch.setenv(name, value)
    assert usable_cores() == cores


def test_slurm_limits_memory_without_a_control_group(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # all of the node's
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert memory_limit() == 400 * MB
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "250")
    assert memory_limit() == 250 * MB


def test_only_the_default_number_of_workers_is_limited(groups):
    def used_threads(**options):
        names = set()
        X = np.random.default_rng(0).random((20_000, 8))
        ks.hsic(
            X,
            X[:, 0],
            progress=lambda *_: names.update(thread.name for thread in threading.enumerate()),
            **options,
        )
        return any(name.startswith("kernsens") for name in names)

    assert used_threads()
    groups("0::/\n", {"cpu.max": "50000 100000"})
    assert not used_threads()
    assert used_threads(workers=2)


def test_the_dense_factor_shrinks_under_a_cap_and_then_gives_way(groups):
    X = np.random.default_rng(0).random((10_000, 3))
    outputs = X[:, :2]
    roomy = ks.hsic(X, outputs, algorithm="factored")
    groups("0::/\n", {"memory.max": 6_000_000})
    with pytest.raises(ValueError, match=r"fits in 0\.001 GB"):
        ks.hsic(X, outputs, algorithm="factored")
    capped = ks.hsic(X, outputs)
    assert capped.algorithm == "pairwise"
    assert capped.r2 == pytest.approx(roomy.r2, abs=1e-10)


def test_large_tasks_share_out_the_memory(groups):
    def task():
        time.sleep(0.01)
        return threading.get_ident()

    groups("0::/\n", {"memory.max": 400 * MB})
    threads = Scheduler(8).map(task, [()] * 8, count=8, seconds=1, label="", task_bytes=100 * MB)
    assert len(set(threads)) <= 2


@pytest.mark.process
def test_a_factor_is_found_under_a_cap_on_address_space():
    """Without the cap, 2 GB would be set aside for it."""
    code = """
import resource, numpy as np, psutil, kernsens as ks
X = np.random.default_rng(0).random((300_000, 2))
ks.hsic(X[:100], X[:100], workers=1)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
print(ks.hsic(X, X, output_kernel=ks.Gaussian(5.0), workers=1).algorithm)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "factored\n"


def test_nothing_needs_what_windows_lacks():
    code = """
import os, sys, types, numpy, scipy.linalg, scipy.special, threadpoolctl, concurrent.futures.thread
for name in "register_at_fork", "sysconf", "sched_getaffinity":
    vars(os).pop(name, None)
sys.modules["resource"] = None
import kernsens
kernsens._base.platform.sys = types.SimpleNamespace(platform="win32", maxsize=sys.maxsize)
kernsens.hsic(range(30), range(30))
print(kernsens._base.platform.memory_limit() > 2**30)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"

"""The cores and the memory that this process may use.

Containers and batch schedulers set their limits on a Linux control group. joblib and Dask read
only the top one, which misses a SLURM job's or a systemd unit's, so the groups are read here.
"""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_MEMBERSHIPS = Path("/proc/self/cgroup")
_HIERARCHIES = Path("/sys/fs/cgroup")
_SLURM_MEGABYTE = 2**20


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = _setting("OMP_NUM_THREADS"), _setting("SLURM_CPUS_PER_TASK")
    return math.ceil(min(allowed or 1, _group_cores(), *asked))


def memory_limit() -> int:
    """In bytes, including what is already in use."""
    if sys.platform == "win32":
        return sys.maxsize  # Windows doesn't overcommit, so what can't fit fails when allocated
    import resource

    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    limits = [cap for cap in caps if cap != resource.RLIM_INFINITY]
    return int(min(installed, _group_bytes(), _slurm_bytes(), *limits))


def _slurm_bytes() -> float:
    """Some clusters enforce it without a control group, by ending the job."""
    by_cores = _setting("SLURM_MEM_PER_CPU") * _setting("SLURM_CPUS_ON_NODE")
    return _SLURM_MEGABYTE * min(_setting("SLURM_MEM_PER_NODE"), by_cores)


@cache
def _group_cores() -> float:
    cores = math.inf
    for group in _groups("cpu"):
        allowance = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if allowance:
            quota, period = map(_limit, allowance)
            cores = min(cores, quota / period)
    return cores


@cache
def _group_bytes() -> float:
    files = "memory.max", "memory.limit_in_bytes"
    words = [word for group in _groups("memory") for word in _words(group, *files)]
    return min(map(_limit, words), default=math.inf)


def _groups(controller: str) -> Iterator[Path]:
    """Our group and those above it, whose limits bind it too. See cgroups(7)."""
    for membership in _text(_MEMBERSHIPS).splitlines():
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # Version 2 names no controllers, and has one hierarchy for them all.
            top = _HIERARCHIES / controller if controllers else _HIERARCHIES
            own = Path(path.lstrip("/"))
            yield from (top / group for group in (own, *own.parents))


def _words(group: Path, *files: str) -> list[str]:
    """A group has either the files of version 1 or those of version 2."""
    return [word for file in files for word in _text(group / file).split()]


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def _setting(name: str) -> float:
    """OpenMP takes a list, whose first item is for the outermost level."""
    return _limit(os.environ.get(name, "").partition(",")[0].strip())


def _limit(word: str) -> float:
    """The absence of a limit is written "max", -1, 0 or not at all."""
    return (int(word) or math.inf) if word.isdecimal() else math.inf

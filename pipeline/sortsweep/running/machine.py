"""How much of this machine's processor and memory the command may use."""

import os
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_BYTES_A_TRIAL = 2**30  # torch and Numba alone take 0.8 GB


def usable_cpus() -> int:
    """The least of the cores, their binding (`taskset`, Slurm) and a container's quota."""
    import joblib

    return int(joblib.cpu_count())


def trials_in_memory() -> int:
    """How many of the smallest trials fit in the machine or container, beside the command."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return max(1, min(limits) // _BYTES_A_TRIAL - 1)

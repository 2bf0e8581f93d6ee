"""Make a trial's process keep the memory that it frees.

Otherwise glibc returns each large activation to the system, and faults it in again.
"""

import ctypes
import platform

_NO_LIMIT = 2**31 - 1
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h

KEEP_FREED_MEMORY = {  # the environment for a process that has yet to start
    "MALLOC_MMAP_THRESHOLD_": str(_NO_LIMIT),
    "MALLOC_TRIM_THRESHOLD_": str(_NO_LIMIT),
    # Tune trains in a thread, whose own arena would return each 64 MB that falls free.
    "MALLOC_ARENA_MAX": "1",
}


def keep_freed_memory() -> None:
    """The same for this process."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, _NO_LIMIT)

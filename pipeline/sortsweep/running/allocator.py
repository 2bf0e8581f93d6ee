"""The environment in which a trial's process starts."""

# Without these glibc returns each large activation to the system, and faults it in again.
KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**31 - 1),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    # Tune trains in a thread, whose own arena would return each 64 MB that falls free.
    "MALLOC_ARENA_MAX": "1",
}

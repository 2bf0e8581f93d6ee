"""How much of this machine's processor the command may use."""


def usable_cpus() -> int:
    """The least of the cores, their binding (`taskset`, Slurm) and a container's quota."""
    import joblib

    return int(joblib.cpu_count())

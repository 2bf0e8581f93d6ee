"""How many trials the cluster's nodes can take at once."""

import logging
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sortsweep.errors import UserError
from sortsweep.running.gpus import gpu_problem
from sortsweep.running.machine import trials_in_memory
from sortsweep.running.options import Capacity, SweepOptions

log = logging.getLogger(__name__)
_LONGEST_CHECK = 120.0  # seconds. A node that takes longer to answer is trusted.


def capacity(options: SweepOptions, *, wants_gpu: bool) -> Capacity:
    """Check the request against the live nodes: Tune would wait for ever."""
    resources = options.resources
    alive = [node for node in ray.nodes() if node["Alive"]]
    gpus = resources.gpus if wants_gpu else 0.0
    if gpus != 0:
        with_gpu = [node for node in alive if node["Resources"].get("GPU")]
        unusable = _warn_of_unusable_gpus(with_gpu)
        gpus = float(unusable < len(with_gpu)) if gpus is None else gpus

    def fits(node: dict[str, float]) -> int:
        by_cpu = int(node.get("CPU", 0) // resources.cpus)
        return min(by_cpu, int(node.get("GPU", 0)) * int(1 / gpus + 1e-9)) if gpus else by_cpu

    nodes = [node["Resources"] for node in alive]
    slots = sum(map(fits, nodes))
    if not slots and not options.wait:
        sizes = {f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes}
        raise UserError(
            f"A trial asks for {resources.cpus} CPUs and {gpus:g} GPUs, but no node has as much "
            f"(there are nodes with {'; '.join(sorted(sizes))}). Lower `resources` in params.yaml, "
            "or pass --wait if an autoscaler will add a node."
        )
    return Capacity(resources.cpus, gpus, min(slots, most_at_a_time(options) or slots))


def most_at_a_time(options: SweepOptions) -> int | None:
    """Ray counts only cores and GPUs."""
    return options.resources.jobs or (None if options.address else trials_in_memory())


def _warn_of_unusable_gpus(nodes: list[dict[str, Any]]) -> int:
    """Ask each node's torch, and return the number of nodes on which it can use no GPU."""
    if not nodes:
        return 0
    # It asks for no GPU, so it never waits for one. Its process is not reused, since CUDA would
    # go on seeing every card there.
    check = ray.remote(num_cpus=0, max_calls=1)(gpu_problem)
    asked = {
        check.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(): node["NodeManagerHostname"]
        for node in nodes
    }
    answered = ray.wait(list(asked), num_returns=len(asked), timeout=_LONGEST_CHECK)[0]
    hosts: dict[str, list[str]] = {}
    for answer in answered:
        try:
            problem = ray.get(answer)
        except ray.exceptions.RayError:
            continue  # its trials will show what is wrong with that node
        if problem:
            hosts.setdefault(problem, []).append(asked[answer])
    for problem, names in hosts.items():
        log.warning(
            "Ray counts a GPU on %s that torch cannot use, so trials there train on the CPU. %s",
            ", ".join(sorted(set(names))),
            problem,
        )
    return sum(map(len, hosts.values()))

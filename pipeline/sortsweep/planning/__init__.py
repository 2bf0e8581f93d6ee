"""Work out which runs the studies still need. Nothing here trains, or knows of Ray."""

from sortsweep.planning.jobs import Job
from sortsweep.planning.plan import Plan

__all__ = ["Job", "Plan"]

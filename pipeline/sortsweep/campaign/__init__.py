"""Work out which runs the studies still need. Nothing here trains, or knows of Ray."""

from sortsweep.campaign.jobs import Job
from sortsweep.campaign.queue import Campaign

__all__ = ["Campaign", "Job"]

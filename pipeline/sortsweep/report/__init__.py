"""Tables, figures and one page, from records and manifests alone."""

from sortsweep.report.building import build

__all__ = ["build"]

"""Checks that a sorter keeps the promises of ``Sorter``: ``python -m sortcore.contract``."""

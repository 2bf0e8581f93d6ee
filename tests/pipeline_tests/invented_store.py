"""A store of invented scores, so that the report's arithmetic can be checked by hand."""

import itertools

from sortsweep.planning.snapshot import snapshot_of_store
from sortsweep.report.results import load_results
from sortsweep.store import Store
from sortsweep.store.departures import Departure
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.store.records import Record

SEEDS = (42, 84, 126, 168, 210)
DEFAULTS = {"task": "mnist_digits", "n": 3, "method": "error_free", "scorer": "cnn", "lr": 1e-3}
DIVERGED, MISSING = "diverged", "missing"
SHORT = [Departure("steps", 600, 200_000)]


class InventedStore(Store):
    def __init__(self, folder):
        super().__init__(folder)
        self._numbers = itertools.count()

    def add_record(self, settings, metrics, *, kind="sorting", outcome="finished", **fields):
        record = Record(
            **{
                "run": f"{next(self._numbers):064x}",
                "kind": kind,
                "settings": settings,
                "data": None,
                "revisions": {},
                "outcome": outcome,
                "metrics": metrics,
                "curve": [],
                "details": {},
                "seconds": 30.0,
                "finished_at": "2026-01-02T03:04:05+00:00",
                "versions": {"torch": "2.14.1"},
                "hardware": {"cpu": "Some CPU", "threads": 1, "gpu": None, "platform": "Linux"},
                "commit": "0123abc",
            }
            | fields
        )
        self.write_record(record, None)
        return record.run

    def cell(
        self, scores, *, fixed=None, departures=(), curves=False, extra=None, valid=None, **axes
    ):
        """A cell with one acc_em for each seed. Its acc_ew is 1.6 more.

        `valid` is the validation (acc_em, acc_ew) of every seed.
        """
        settings = DEFAULTS | (fixed or {}) | axes
        seeds, runs = list(SEEDS[: len(scores)]), []
        for seed, score in zip(seeds, scores, strict=True):
            own = settings | {"seed": seed}
            curve = [{"step": s, "valid_ew": s / 2} for s in (50, 100)] if curves else []
            if score == MISSING:
                runs.append(f"{next(self._numbers):064x}")
            elif score == DIVERGED:
                details = {"reason": "the loss is NaN"}
                runs.append(self.add_record(own, {}, outcome=score, details=details, curve=curve))
            else:
                metrics = {"test_em": score, "test_ew": score + 1.6}
                metrics |= dict(zip(("valid_em", "valid_ew"), valid or (), strict=False))
                runs.append(self.add_record(own, metrics, curve=curve))
        return ManifestCell(axes, settings, seeds, runs, departures=list(departures), **extra or {})

    def study(self, name, cells, **fields):
        manifest = Manifest(
            **{
                "study": name,
                "profile": "test",
                "kind": "sorting",
                "title": name,
                "table": name.removeprefix("table"),
                "extends": None,
                "replicate": "seed",
                "axes": list(dict.fromkeys(key for cell in cells for key in cell.axes)),
                "cells": cells,
            }
            | fields
        )
        self.write_manifest(manifest)
        return manifest

    def results(self):
        return load_results(snapshot_of_store(self, "test"))

    def all_records(self):
        return {run: self.record(run) for run in self.run_names()}


def skipped(reason, **axes):
    return ManifestCell(axes, DEFAULTS | axes, list(SEEDS), [], skipped=reason)

"""What the pipeline knows about one kind of experiment, without importing its trial."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.settings import Setting
from sortsweep.settings.values import Settings
from sortsweep.store.naming import run_name


class Kind:
    """A kind of experiment. Subclass it in one file, and list it in `catalog.KINDS`.

    Planning imports every kind, so such a file imports no torch, NumPy or scikit-learn.
    """

    name: ClassVar[str]
    trial: ClassVar[str]  # "module:function", a sortsweep.trial.Trial
    revision: ClassVar[int] = 1  # raise it when results change by more than rounding
    settings: ClassVar[Mapping[str, Setting]]
    tasks: ClassVar[tuple[str, ...]] = ()  # the built-in values of the setting `task`
    # The settings under whose values a profile may give defaults. A later one's win.
    scopes: ClassVar[tuple[str, ...]] = ()
    # The setting that a study's `seeds` fill. With "fold", the study lists `folds` instead.
    replicate: ClassVar[str] = "seed"
    headline: ClassVar[tuple[str, ...]] = ()  # the metrics that `run` prints
    objective: ClassVar[str | None] = None  # the validation metric that a search maximises
    uses_gpu: ClassVar[bool] = False
    runs_alone: ClassVar[bool] = False  # timings: nothing else may run meanwhile
    supporting: ClassVar[bool] = False  # data for a figure, not a result of a table
    # "module:function" that `plan` calls as f(settings, arrays, device) for the seconds that one
    # unit of `work` takes. Without one, `plan` goes by the study's finished runs.
    probe: ClassVar[str | None] = None

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        """The settings that a cell may have. Its plug-ins can add some."""
        return self.settings

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        """Complete a cell's parsed settings, leaving out those that it ignores.

        Args:
            given: What the study says.
            defaults: What the profile says.

        Raises:
            Invalid: The settings do not go together. It carries the key to blame.
        """
        settings = {key: setting.default for key, setting in self.settings.items()}
        settings |= defaults | given
        for key, value in settings.items():
            if value is None:
                raise Invalid("is missing.", key)
        return settings

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        """The revision of each part of the code that the run depends on."""
        return {self.name: self.revision}

    def run_name(self, settings: Settings, data_digest: str | None) -> str:
        known = self.settings
        named = {
            key: value
            for key, value in settings.items()
            if not (key in known and known[key].added_later and value == known[key].default)
        }
        return run_name(self.name, named, data_digest, self.revisions(settings))

    def data(self, settings: Settings) -> DataNeed | None:
        return None

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        """Raise Invalid if the prepared data set, described by `facts`, cannot serve the cell."""

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        """How a run falls short of the source paper's protocol, such as "600 steps, not 50,000"."""
        return []

    def work(self, settings: Settings) -> float:
        """The size of a run, in units that cost the same within a `cost_group`."""
        return 1.0

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return (settings.get("task"),)

"""What the pipeline knows about one kind of experiment, without importing its trial."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.catalog import sampled_from
from sortsweep.data.need import DataNeed
from sortsweep.parts import plugins
from sortsweep.parts.methods.annealing import ANNEAL, with_own_annealing
from sortsweep.parts.tasks.metrics import METRICS
from sortsweep.settings import Group, HasSettings, Setting
from sortsweep.settings.values import Settings
from sortsweep.store.departures import Departure, departures_from
from sortsweep.store.naming import ALWAYS_NAMED, run_name

Part = type[HasSettings] | Group | plugins.Plugin
Tables = Mapping[plugins.Role, Mapping[str, type[HasSettings]]]


class Kind:
    """A kind of experiment. Give it a folder, and list it in `catalog.KINDS`.

    Planning imports every kind, so such a file imports no torch, NumPy or scikit-learn.
    """

    name: ClassVar[str]
    trial: ClassVar[str]  # "module:function", a sortsweep.trial.Trial
    revision: ClassVar[int | None] = 1  # raise it when results change by more than rounding
    own_settings: ClassVar[Mapping[str, Setting]]  # those that belong to no other part
    # For `method` and `scorer`, the built-in parts that a cell may name. A plug-in will do too.
    tables: ClassVar[Tables] = {}
    settings: ClassVar[Mapping[str, Setting]]  # every key that its studies may hold
    tasks: ClassVar[tuple[str, ...]] = ()  # the built-in values of the setting `task`
    # The settings under whose values a profile may give defaults. A later one's win.
    scopes: ClassVar[tuple[str, ...]] = ()
    # The setting that a study's `seeds` fill. With "fold", the study lists `folds` instead.
    replicate: ClassVar[str] = "seed"
    searchable: ClassVar[bool] = False  # it has an `objective`
    uses_gpu: ClassVar[bool] = False
    runs_alone: ClassVar[bool] = False  # timings: nothing else may run meanwhile
    supporting: ClassVar[bool] = False  # data for a figure, not a result of a table
    # "module:function" that `plan` calls as f(settings, arrays, device) for the seconds that one
    # unit of `work` takes. Without one, `plan` goes by the study's finished runs.
    probe: ClassVar[str | None] = None

    def parts(self, cell: Settings) -> dict[str, Part]:
        """What the cell is made of, by the names under which a record holds their revisions."""
        found: dict[str, Part] = {self.name: Group(self.own_settings, self.revision)}
        for role, table in self.tables.items():
            name = cell.get(role, "")
            if plugins.is_plugin(name):
                found[role] = plugins.describe(name, role)
            elif name in table:
                found[role] = table[name]
        for name, role in plugins.names_in(cell, ["optimizer", "schedule", "metrics"]):
            if role in self.settings:
                found[name if role == "metrics" else role] = plugins.describe(name, role)
        free = self.settings.keys() & plugins.without_arguments(cell).keys()
        found["additions"] = Group({k: v for k, v in (ANNEAL | METRICS).items() if k in free})
        return found

    def adapt(self, cell: Settings, given: Settings) -> Settings:
        """Add the defaults that depend on other settings. `given` is what the study itself says."""
        return cell

    def keys(self, cell: Settings) -> Mapping[str, Setting]:
        """The settings that a cell may have, as its own parts and plug-ins declare them."""
        parts = self.parts(cell)
        built_in = (part for part in parts.values() if not isinstance(part, plugins.Plugin))
        declared = {key: each for part in built_in for key, each in part.settings().items()}
        return {**self.settings, **declared, **plugins.arguments(cell), **self._shared(parts)}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        """Complete a cell's parsed settings, leaving out those that it ignores.

        Args:
            given: What the study says.
            defaults: What the profile says.

        Raises:
            Invalid: The settings do not go together. It carries the key to blame.
        """
        cell: Settings = {role: self.settings[role].default for role in self.tables}
        cell |= defaults | given | {"kind": self.name}
        cell = self.adapt(cell | getattr(self.parts(cell).get("method"), "fixed", {}), given)
        parts = self.parts(cell)
        settings: Settings = {}
        for part in parts.values():
            if not isinstance(part, plugins.Plugin):
                settings |= part.choose(cell)
        # A plug-in keeps its own defaults: a profile's `width` is not meant for its `width`.
        settings |= plugins.choose(settings, given, self._shared(parts))
        return with_own_annealing(settings | self.extras(given | settings))

    def _shared(self, parts: Mapping[str, Part]) -> dict[str, Setting]:
        """The settings that a cell has whatever its method and scorer are."""
        roles = (role for role in (self.name, "task", "trainer") if role in parts)
        return {key: each for role in roles for key, each in parts[role].settings().items()}

    @classmethod
    def extras(cls, settings: Settings) -> Settings:
        """What a loss function's **settings get: the keys that nothing else in the cell knows."""
        if not any(plugin.takes_any for plugin in plugins.named_by(settings)):
            return {}
        known = {*cls.settings, *plugins.arguments(settings)}
        return {key: value for key, value in settings.items() if key not in known}

    def why_skipped(self, settings: Settings) -> str | None:
        """Why this machine cannot run the cell, such as an optional package that it lacks."""
        return None

    def takes_gpu(self, settings: Settings, *, is_asked: bool) -> bool:
        """Whether the run is given a GPU. `is_asked` is False under `gpus: auto`."""
        return self.uses_gpu

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        """The revision of each part of the code that the run depends on."""
        found = {role: part.revision for role, part in self.parts(settings).items()}
        return {role: revision for role, revision in found.items() if revision is not None}

    def named(self, settings: Settings) -> Settings:
        """The settings that are part of a run's name."""
        known, always = self.keys(settings), ALWAYS_NAMED.get(self.name, ())

        def is_left_out(key: str, value: object) -> bool:
            if key in always or key not in known or value != known[key].default:
                return False
            # The first release left `steepening: 1` out of every name, a plug-in's too.
            return not isinstance(known[key], plugins.Argument) or (key, value) == ("steepening", 1)

        return {key: value for key, value in settings.items() if not is_left_out(key, value)}

    def run_name(self, settings: Settings, data_digest: str | None) -> str:
        return run_name(self.name, self.named(settings), data_digest, self.revisions(settings))

    def headline(self, settings: Settings) -> tuple[str, ...]:
        """The metrics that sum a run up, the most telling one first."""
        return ()

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        """What the test scores on a user's own data rest on, such as "120 test items"."""
        return None

    def objective(self, settings: Settings) -> str:
        """The validation metric that a search maximises."""
        raise NotImplementedError

    def data(self, settings: Settings) -> DataNeed | None:
        return None

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        """Raise Invalid if the prepared data set, described by `facts`, cannot serve the cell."""

    def protocol(self, settings: Settings) -> Settings:
        """The values that the source paper gives to the settings on which a comparison rests."""
        return {}

    def departures(self, settings: Settings, facts: Mapping[str, Any]) -> list[Departure]:
        """From that protocol, and from the size of the official data set."""
        if not (protocol := self.protocol(settings)):
            return []
        need = self.data(settings)
        sizes = size_departures(need.name, facts) if need else []
        # A plug-in's own `width` or `network` is not the paper's.
        theirs = plugins.arguments(settings).keys() - self._shared(self.parts(settings)).keys()
        return [
            *(d for d in departures_from(protocol, settings) if d.setting not in theirs),
            *sizes,
        ]

    def work(self, settings: Settings) -> float:
        """The size of a run, in units that cost the same within a `cost_group`."""
        return 1.0

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return (settings.get("task"),)


def size_departures(name: str, facts: Mapping[str, Any]) -> list[Departure]:
    """How a built-in set's splits differ in size from the official ones."""
    if not (official := sampled_from(name, facts)):
        return []
    noun = official.noun.replace(" ", "_")
    found = (
        Departure(f"{word}_{noun}", facts[split], getattr(official, split))
        for split, word in (("train", "training"), ("test", "test"))
    )
    return [each for each in found if each.ours != each.papers]

"""The methods that a study can name. To add one, write its file and list it in METHODS."""

from sortsweep.parts import plugins, table
from sortsweep.parts.methods.method import Method
from sortsweep.parts.methods.plugin import PluginMethod
from sortsweep.settings.values import Settings

# In the order of the report's rows.
METHODS: dict[str, type[Method]] = table(
    __name__,
    neuralsort="relaxations:NeuralSort",
    sinkhorn="relaxations:Sinkhorn",
    fast_sort="relaxations:FastSort",
    lapsum="relaxations:LapSum",
    softsort="relaxations:SoftSort",
    diffsort_logistic="networks:Logistic",
    diffsort_logistic_art="networks:LogisticArt",
    diffsort_reciprocal="networks:Reciprocal",
    diffsort_cauchy="networks:Cauchy",
    diffsort_optimal="networks:Optimal",
    error_free="networks:ErrorFree",
)


def method_of(settings: Settings, extras: Settings | None = None) -> Method:
    name = settings["method"]
    if plugins.is_plugin(name):
        return PluginMethod(settings, extras or {})
    return METHODS[name].of(settings)

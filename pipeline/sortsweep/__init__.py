"""The sweep pipeline of the differentiable sorters in `sortcore`."""

from sortsweep import privacy

privacy.keep_tools_local()

__all__: list[str] = []

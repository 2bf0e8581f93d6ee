"""The examples in the docstrings of the public names."""

import doctest
import inspect

import pytest
import torch

import sortcore
from sortcore import ErrorFreeSort, Sorter, scorers

NAMES = {name: getattr(sortcore, name) for name in sortcore.__all__}
METHODS = {
    name: method
    for name, method in vars(Sorter).items()
    if inspect.isfunction(method) and not name.startswith(("_", "batch_", "forward"))
}
PUBLIC = {name: NAMES[name] for name in NAMES.keys() - {"SORTERS", "Sorter"}} | METHODS
PUBLIC |= {"objective": ErrorFreeSort.objective, "build_scorer": scorers.build_scorer}


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_it_has_an_example_that_runs(name):
    names = NAMES | PUBLIC | {"torch": torch}
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)

    assert attempted > 0
    assert failed == 0

PYTHON ?= python3
# Quoted where it is used, since the checkout's path may hold spaces.
IN_VENV = PATH="$(CURDIR)/.venv/bin:$$PATH"
FAULTS = -m faults -n 2 --dist loadfile

.PHONY: repro test test-faults lint pins

repro: .venv/installed
	@git rev-parse --git-dir >/dev/null 2>&1 || $(IN_VENV) dvc config --local core.no_scm true
	@$(IN_VENV) dvc repro

test: lint
	$(IN_VENV) pytest -n 2 --dist loadfile

# As root on Linux they get a network of their own, which the cluster tests insist on.
test-faults: .venv/installed
	if unshare --net true 2>/dev/null; \
	then $(IN_VENV) unshare --net sh -c 'ip link set lo up && exec pytest $(FAULTS)'; \
	else $(IN_VENV) pytest $(FAULTS); fi

lint: .venv/installed
	$(IN_VENV) ruff check
	$(IN_VENV) ruff format --check
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@$(PYTHON) -I pipeline/sortsweep/cli/supported.py
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@

# After upgrading a package in .venv.
pins:
	{ echo "# Constraints, not requirements: pip installs only what your platform needs. From 'make pins'."; \
	  .venv/bin/python -m pip list --format freeze --exclude sortsweep --exclude pip --exclude setuptools; \
	} > constraints.txt

"""One module for each form of prepared data: it checks, splits and writes what was read."""

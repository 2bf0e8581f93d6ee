"""One module for each built-in data set."""

"""The built-in data sets, and how their official files are fetched and read."""

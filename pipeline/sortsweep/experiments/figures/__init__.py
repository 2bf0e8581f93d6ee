"""The kind `figures`: data that the report draws from the sorters and scorers themselves."""

"""The sections that cover the studies of every kind."""

"""A user's own data sets."""

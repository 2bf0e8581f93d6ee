"""The sections on the four kinds of experiment from the Fast Sort slides."""

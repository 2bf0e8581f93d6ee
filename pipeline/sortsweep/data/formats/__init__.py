"""Readers of file formats. They know nothing of any one data set."""

"""What every sorter needs of its lists: their layout, padding, ties and scale."""

"""The kind `speed`: a sorter's time and memory as its lists grow."""

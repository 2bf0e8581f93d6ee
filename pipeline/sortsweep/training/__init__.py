"""Train a scorer through a sorter. Only `schedule` can be imported without torch."""

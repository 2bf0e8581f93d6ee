"""The kinds of experiment. `catalog` lists them."""

"""The parts of a report, and how each format writes them."""

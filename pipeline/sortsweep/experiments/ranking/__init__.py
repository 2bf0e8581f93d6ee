"""The kind `ranking`: learn to put the best items of each list first."""

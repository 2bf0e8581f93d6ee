"""Settings: how a part declares them, and how the values that people type are read."""

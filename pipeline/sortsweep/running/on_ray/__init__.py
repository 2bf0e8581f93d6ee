"""Run trials with Ray Tune. Importing this package, or its `cluster`, does not import Ray."""

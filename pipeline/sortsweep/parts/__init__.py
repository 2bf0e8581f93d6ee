"""What a run is made of: methods, scorers, tasks and plug-ins. Each owns its settings."""

"""Run trials through Ray Tune. Only these modules import Ray, so they are imported late."""

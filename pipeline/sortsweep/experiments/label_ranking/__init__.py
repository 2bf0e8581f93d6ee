"""The kind `label_ranking`: a linear model that ranks labels."""

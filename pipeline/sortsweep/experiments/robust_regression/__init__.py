"""The kind `robust_regression`: linear models on a table with corrupted targets."""

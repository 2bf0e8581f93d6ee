"""Carry out the runs of a plan. No other package imports Ray or Optuna."""

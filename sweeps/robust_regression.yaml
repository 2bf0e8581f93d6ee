name: robust_regression
title: Robust regression
kind: robust_regression
trial:
  noise: 5 # deviations of the targets
  inner_folds: 5 # they choose each method's settings
grid:
  task: [housing, bodyfat, cadata]
  method: [least_squares, ridge, huber, hard_trimming, soft_trimming]
  outliers: [0, 0.1, 0.2, 0.3, 0.4, 0.5] # the share of the training targets that get the noise
folds: 10

profiles:
  quick:
    trial: {inner_folds: 3}
    grid: {task: [housing], outliers: [0, 0.2, 0.4]}
    folds: 4
    reason: a first run has only housing, which needs no download, and three shares of outliers

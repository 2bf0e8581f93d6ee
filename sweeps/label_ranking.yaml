name: label_ranking
title: Label ranking
kind: label_ranking
trial:
  inner_folds: 5 # they choose the penalty on the weights
rows:
  - {method: least_squares}
  - {method: fast_sort, regularizer: l2}
  - {method: fast_sort, regularizer: kl}
grid:
  task:
    [authorship, bodyfat, calhousing, cold, cpu_small, diau, dtt, elevators, fried, glass, heat,
     housing, iris, pendigits, segment, spo, stock, vehicle, vowel, wine, wisconsin]
folds: 5

profiles:
  quick:
    skip: {reason: its data sets need a download; use the cpu profile}

# Every stage is `always_changed`: DVC cannot see the records, a plug-in or an upgraded package.
# Each command finds out by itself what is missing, and returns at once if nothing is.
# The records are no stage's output, since DVC deletes outputs before it runs a stage.
stages:
  data:
    # Checks every study, so that a mistake in the last one shows before the first has run.
    cmd: sortsweep data --profile ${profile} --defer-downloads
    always_changed: true
    params:
      - data
    outs:
      - data/${profile}.txt:
          cache: false

  sweep:
    foreach: ${studies}
    do:
      cmd: >-
        sortsweep run sweeps/${item}.yaml --profile ${profile}
        --csv reports/${profile}/studies/${item}.csv
      always_changed: true
      deps:
        - data/${profile}.txt
        - sweeps/${item}.yaml
      outs:
        - reports/${profile}/studies/${item}.csv:
            cache: false

  track:
    cmd: sortsweep track
    always_changed: true
    deps:
      - reports/${profile}/studies

  report:
    cmd: sortsweep report --profile ${profile}
    always_changed: true
    deps:
      - reports/${profile}/studies
    outs:
      - reports/${profile}/index.html:
          cache: false
          persist: true
    metrics:
      - reports/${profile}/metrics.json:
          cache: false
          persist: true

# Each file holds several series, which the template that `report` writes tells apart.
plots:
  - reports/${profile}/plots/learning_curves.csv:
      template: reports/${profile}/plots/lines.json
      x: step
      y: valid_ew
      title: Learning curves
  - reports/${profile}/plots/length.csv:
      template: reports/${profile}/plots/lines.json
      x: n
      y: acc_em
      title: Accuracy against length
  - reports/${profile}/plots/steepness.csv:
      template: reports/${profile}/plots/lines.json
      x: steepness
      y: acc_em
      title: Accuracy against steepness
  - reports/${profile}/plots/hard_weight.csv:
      template: reports/${profile}/plots/lines.json
      x: hard_weight
      y: acc_em
      title: Accuracy against λ
  - reports/${profile}/plots/search.csv:
      template: reports/${profile}/plots/lines.json
      x: trial
      y: best_score
      title: Searches

# Every stage is `always_changed`, because DVC cannot see the records, a plug-in or an upgraded
# package. Each command finds out by itself what is missing, and returns at once if nothing is.
# The commands read the profile from params.yaml, so no value of that file reaches the shell.
stages:
  data:
    # Checks every study, so that a mistake in the last one shows before the first has run.
    cmd: sortsweep data --defer-downloads
    always_changed: true
    params:
      - data
    outs:
      - data/${profile}.txt: {cache: false, persist: true}

  sweep:
    # The store, runs/, is no output, so DVC never deletes a record. This output is a copy of the
    # runs that the studies need. It is what `dvc push` sends, and the command adds it to the store.
    cmd: sortsweep run --bundle
    always_changed: true
    deps:
      - data/${profile}.txt
    outs:
      - reports/${profile}/runs: {persist: true}

  track:
    cmd: sortsweep track
    always_changed: true
    deps:
      - reports/${profile}/runs

  report:
    cmd: sortsweep report
    always_changed: true
    deps:
      - reports/${profile}/runs
    outs:
      - reports/${profile}/index.html: {persist: true}
      - reports/${profile}/runs.csv: {persist: true}
      - reports/${profile}/cells.csv: {persist: true}
      - reports/${profile}/tables: {persist: true}
      - reports/${profile}/figures: {persist: true}
      - reports/${profile}/plots: {persist: true}
      - reports/${profile}/.files: {persist: true}
    metrics:
      - reports/${profile}/metrics.json: {cache: false, persist: true}

# Every study's settings show in `dvc params diff` and `dvc exp show`.
params:
  - sweeps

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

# @package _global_
# Do Ramponi and Leonardelli's auxiliary heads help? Each subtask alone and with its heads, on the
# same five folds:  python train.py -m experiment=seed_table data.path=PCL
jobs:
  - {task: pcl_subtask1, recipe: base, folds: 5, aux: []}
  - {task: pcl_subtask1, recipe: base, folds: 5, aux: [uncertainty, span]}
  - {task: pcl_subtask2, recipe: base, folds: 5, aux: []}
  - task: pcl_subtask2
    recipe: base
    folds: 5
    aux: [agreement, country, span]
    heads.agreement.weight: 0.125

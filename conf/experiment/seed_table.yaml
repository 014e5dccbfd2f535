# @package _global_
# Do Ramponi and Leonardelli's auxiliary heads help? Each subtask alone and with its heads, on the
# same five folds:  python train.py -m experiment=seed_table data.path=PCL
folds: 5
jobs:
  - {task: pcl_subtask1, aux: []}
  - {task: pcl_subtask1, aux: [uncertainty, span]}
  - {task: pcl_subtask2, aux: []}
  - {task: pcl_subtask2, aux: [agreement, country, span], aux_weight: 0.25, heads.agreement.weight: 0.125}

# @package _global_
# Ramponi and Leonardelli's table: every set of auxiliary heads that they tried, on five folds.
#   python train.py -m experiment=ramponi2022 data.path=PCL
# It uses the default recipe. Add recipe=paper for the authors' own, which needs a GPU.
folds: 5
heads:
  agreement: {weight: 0.125}
jobs:
  - {task: pcl_subtask1, aux: [], published: 0.5673}
  - {task: pcl_subtask1, aux: [country], published: 0.5599}
  - {task: pcl_subtask1, aux: [uncertainty], published: 0.5692}
  - {task: pcl_subtask1, aux: [country, uncertainty], published: 0.5774}
  - {task: pcl_subtask1, aux: [span], published: 0.5569}
  - {task: pcl_subtask1, aux: [span, country], published: 0.5735}
  - {task: pcl_subtask1, aux: [span, uncertainty], published: 0.5838}
  - {task: pcl_subtask1, aux: [span, country, uncertainty], published: 0.5753}
  - {task: pcl_subtask2, aux: [], published: 0.3702}
  - {task: pcl_subtask2, aux: [country], published: 0.3626}
  - {task: pcl_subtask2, aux: [span], published: 0.3825}
  - {task: pcl_subtask2, aux: [span, country], published: 0.3716}
  - {task: pcl_subtask2, aux: [span, agreement], published: 0.3753}
  - {task: pcl_subtask2, aux: [span, country, agreement], published: 0.3881}
  - {task: pcl_subtask2, mode: sequential} # its published figure is on the closed test set

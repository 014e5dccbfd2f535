# @package _global_
# MTMW(UNC+SPAN), Ramponi and Leonardelli's model for subtask 1.
defaults:
  - override /recipe: paper
  - override /task: pcl_subtask1
aux: [uncertainty, span]
tie_heads: false
aux_weight: 0.25

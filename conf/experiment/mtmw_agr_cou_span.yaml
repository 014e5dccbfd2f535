# @package _global_
# MTMW(AGR+COU+SPAN), Ramponi and Leonardelli's model for subtask 2.
defaults:
  - override /recipe: paper
  - override /task: pcl_subtask2
aux: [agreement, country, span]
heads:
  agreement: {weight: 0.125}
tie_heads: false
aux_weight: 0.25

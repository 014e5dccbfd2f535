# @package _global_
# Ramponi and Leonardelli's sequential model, which answers both subtasks.
defaults:
  - override /recipe: paper
mode: sequential
tie_heads: false
aux_weight: 0.25

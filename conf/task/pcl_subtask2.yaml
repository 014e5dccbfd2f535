# @package _global_
defaults:
  - override /data: pcl
heads:
  span: {gate_weight: 4.0} # each category's logit adds its own gate's score, so the gates matter more

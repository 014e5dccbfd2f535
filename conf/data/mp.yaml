# @package _global_
defaults:
  - override /model: probe
data:
  name: mp
  language: multilingual
probe:
  encoders: [] # n-grams alone
heads:
  soft_label: {metric: manhattan} # the shared task's

# @package _global_
defaults:
  - override /data: votes
learn_from: annotators

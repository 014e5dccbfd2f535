# @package _global_
defaults:
  - override /data: votes
  - override /model: blend

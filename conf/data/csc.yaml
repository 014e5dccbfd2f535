# @package _global_
defaults:
  - override /model: probe
data:
  name: csc
  language: en
probe:
  encoders: [sentence-transformers/all-MiniLM-L6-v2]

# @package _global_
# `base` for twice as long. A tagger of clauses is still learning after two epochs.
defaults: [base, _self_]
training:
  epochs: 4

# @package _global_
# `fast` in one pass at a higher rate, for a corpus of ten thousand texts or so.
defaults: [fast, _self_]
training:
  epochs: 1
  encoder_lr: 1.5e-4

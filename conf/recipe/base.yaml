# @package _global_
# The lowest nine layers of a base-size encoder, of which the top three learn.
defaults: [fast, _self_]
recipe: base
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
  default_layers: 9
  frozen_share: 0.67
training:
  epochs: 2
  encoder_lr: 1.0e-4

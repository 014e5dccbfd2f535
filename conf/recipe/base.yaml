# @package _global_
# The lowest nine layers of a base-size encoder, of which the top three learn, under gated pooling.
defaults: [fast, _self_]
aux_weight: 0.5
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
  default_layers: 9
  frozen_share: 0.67
  pooling: gate
training:
  epochs: 2
  min_steps: 130
  negatives: 2
  hard_negatives: true
  encoder_lr: 1.0e-4
  head_lr: 7.5e-4

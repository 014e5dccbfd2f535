# @package _global_
# Fine-tunes layers 7 to 9 of a base-size encoder. On PCL's clauses, this tags better than `large`.
defaults: [fast, _self_]
aux_weight: 0.5
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
  layers: 9
  frozen_share: 0.67
  pooling: gate
training:
  epochs: 4
  min_steps: 130
  negatives: 2
  encoder_lr: 1.0e-4
  head_lr: 7.5e-4

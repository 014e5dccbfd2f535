# @package _global_
# The lowest 18 layers of a large encoder, of which the top six learn.
defaults: [base, _self_]
encoder:
  defaults:
    en: FacebookAI/roberta-large
    other: FacebookAI/xlm-roberta-large
  default_layers: 18
training:
  encoder_lr: 5.0e-5

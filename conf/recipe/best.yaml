# @package _global_
# A base-size encoder whose lower layers are computed once and cached.
defaults: [fast, _self_]
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
training:
  encoder_lr: 4.0e-5

# @package _global_
# A base-size encoder whose lower layers are computed once and cached.
defaults: [fast, _self_]
recipe: best
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
  frozen_share: 0.67

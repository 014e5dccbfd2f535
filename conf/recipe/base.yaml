# @package _global_
# Like `large`, with a frozen base-size encoder.
defaults: [large, _self_]
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base

# @package _global_
# Ordinary fine-tuning: every weight learns, on all the data, with the family's classification head.
defaults: [fast, _self_]
encoder:
  defaults:
    en: FacebookAI/roberta-base
    other: FacebookAI/xlm-roberta-base
  frozen_share: 0.0
  train_embeddings: true
  pooling: classifier
  attention_dropout: 0.1
  head_dropout: 0.0 # the family's head has its own
training:
  negatives: null
  encoder_lr: 2.0e-5
  head_lr: 1.0e-4

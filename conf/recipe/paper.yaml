# @package _global_
# Ramponi and Leonardelli's settings. Hours without a GPU.
defaults: [fast, _self_]
encoder:
  defaults:
    pcl: FacebookAI/roberta-base
    en: google-bert/bert-base-multilingual-cased
    other: google-bert/bert-base-multilingual-cased
  frozen_share: 0.0
  train_embeddings: true
  pooling: first
  attention_dropout: 0.1
  head_dropout: 0.3
training:
  epochs: 10
  min_steps: 0
  frozen_epochs: 1
  batch_size: 32
  batch_tokens: 1024
  negatives: null
  class_weights: [binary, multiclass, multilabel]
  encoder_lr: 3.8e-5
  head_lr: 1.0e-4
  beta2: 0.99
  warmup: 0.2
  final_lr_share: 0.03125
  calibrate: false
tie_heads: false

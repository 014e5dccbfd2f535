# @package _global_
# Rizzi et al.'s baseline: multilingual BERT fine-tuned on "agreed or not", with no remedy for
# imbalance. It trains until validation stops improving.
defaults:
  - override /model: multitask
  - override /task: disagreement
encoder:
  name: google-bert/bert-base-multilingual-cased
  frozen_share: 0.0
  train_embeddings: true
  attention_dropout: 0.1
  pooling: first
training:
  epochs: 10
  patience: 2
  min_steps: 0
  negatives: null
  class_weights: []
  warmup: 0.0
  encoder_lr: 2.0e-5 # at the usual 5e-5, its loss on ConvAbuse stays at that of guessing
  head_lr: 2.0e-5
  weight_decay: 0.0
  calibrate: false

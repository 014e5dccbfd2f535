# @package _global_
# Fine-tunes the upper layers of a small encoder, in minutes on a laptop.
encoder:
  defaults: # by corpus name, then by language
    en: sentence-transformers/all-MiniLM-L6-v2
    other: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  frozen_share: 0.34
  train_embeddings: false
  max_length: 128
  gates: 8
  pooling: auto # the mean, or a causal encoder's last token
  dropout: 0.1
  attention_dropout: 0.0
  head_dropout: 0.1
training:
  epochs: 3
  keep_best: true
  min_steps: 200 # a small corpus gets more epochs
  patience: null # for early stopping
  frozen_epochs: 0
  batch_size: 16
  batch_tokens: null
  negatives: 3 # for each positive, in each epoch
  class_weights: [multilabel] # the kinds of head that get them
  encoder_lr: 8.0e-5
  head_lr: 5.0e-4
  layer_decay: 1.0
  beta2: 0.999
  weight_decay: 0.01
  clip: 1.0
  warmup: 0.1
  final_lr_share: 0.0
  calibrate: true # otherwise scores stay raw, and 0.5 decides

# @package _global_
# A frozen large encoder, run once and cached, under a trainable projection that all heads share.
defaults: [fast, _self_]
aux_weight: 0.5
encoder:
  defaults:
    en: FacebookAI/roberta-large
    other: FacebookAI/xlm-roberta-large
  mix_layers: auto
  frozen_share: 1.0
  pooling: gate
  dropout: 0.3
  head_dropout: 0.3
training:
  epochs: {single_task: 5, multi_task: 8} # a single task overfits sooner
  keep_best: false # the last epoch generalises better than the one that a small validation set picks
  batch_size: 32
  encoder_lr: 1.0e-3
  head_lr: 1.0e-3
  clip: 0

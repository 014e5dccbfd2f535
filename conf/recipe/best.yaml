# @package _global_
# An ensemble for English: two frozen large encoders, and a partly fine-tuned roberta-base.
defaults:
  - large
  - _self_
  - override /model: committee
members:
  - {}
  - encoder: {name: answerdotai/ModernBERT-large}
  - encoder:
      name: FacebookAI/roberta-base
      mix_layers: null
      projection: null
      layers: 9
      frozen_layers: 6
      dropout: 0.1
      head_dropout: 0.1
    training: {epochs: 2, batch_size: 16, encoder_lr: 1.0e-4, head_lr: 7.5e-4, clip: 1}

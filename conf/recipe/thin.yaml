# @package _global_
# For sweeps of many trainings: two layers of a base-size encoder learn, from half of each text's tokens.
defaults: [base, _self_]
encoder:
  default_layers: 8
  frozen_share: 0.75
training:
  token_share: 0.5

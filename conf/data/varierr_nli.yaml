# @package _global_
defaults:
  - override /model: probe
data:
  name: varierr_nli
  language: en
probe:
  encoders:
    - MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli

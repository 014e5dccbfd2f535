# @package _global_
defaults:
  - override /model: probe
data:
  name: paraphrase
  language: en
probe:
  encoders:
    - cross-encoder/stsb-roberta-large
    - MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli

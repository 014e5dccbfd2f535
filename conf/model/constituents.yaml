# @package _global_
model: constituents
encoder:
  name: google-bert/bert-base-multilingual-cased

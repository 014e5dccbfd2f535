# @package _global_
model: g_minimum
encoder:
  name: google-bert/bert-base-multilingual-cased

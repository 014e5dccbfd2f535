# @package _global_
model: probe
learn_from: annotators

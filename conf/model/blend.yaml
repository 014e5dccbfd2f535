# @package _global_
model: blend
learn_from: votes

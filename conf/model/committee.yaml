# @package _global_
model: committee

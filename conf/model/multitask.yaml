# @package _global_
model: multitask

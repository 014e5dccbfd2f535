# @package _global_
defaults: [large, _self_]

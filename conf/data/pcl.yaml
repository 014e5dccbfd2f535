# @package _global_
data:
  name: pcl
  language: en
default_recipe: base # for model=multitask, unless a recipe or an encoder is named

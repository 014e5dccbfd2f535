# @package _global_
data:
  name: pcl
  language: en

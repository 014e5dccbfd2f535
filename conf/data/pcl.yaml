# @package _global_
data:
  name: pcl
  language: en
heads:
  span_tags: {metric: span_f1} # nine texts in ten have no span, so a mean over texts says little

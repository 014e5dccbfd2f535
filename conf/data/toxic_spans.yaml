# @package _global_
data:
  name: toxic_spans
  language: en
heads:
  span_tags: {column: toxic_spans} # the shared task's, which have no types

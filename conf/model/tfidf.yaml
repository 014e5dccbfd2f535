# @package _global_
model: tfidf

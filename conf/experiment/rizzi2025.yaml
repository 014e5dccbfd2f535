# @package _global_
# Rizzi, Rosso and Fersini's table: the scorer's four aggregations, G-Minimum, and fine-tuned mBERT.
#   python train.py -m experiment=rizzi2025
# It needs the extra `spacy`, and its English pipeline. The last four jobs take hours on a CPU.
defaults:
  - override /task: disagreement
scorer:
  words: pos
jobs:
  - {data: convabuse, model: constituents, scorer.aggregation: sum, published: 0.55}
  - {data: convabuse, model: constituents, scorer.aggregation: mean, published: 0.58}
  - {data: convabuse, model: constituents, scorer.aggregation: median, published: 0.58}
  - {data: convabuse, model: constituents, scorer.aggregation: minimum, published: 0.65}
  - {data: convabuse, model: g_minimum, published: 0.59}
  - {data: armis, model: constituents, scorer.aggregation: sum, published: 0.48}
  - {data: armis, model: constituents, scorer.aggregation: mean, published: 0.57}
  - {data: armis, model: constituents, scorer.aggregation: median, published: 0.51}
  - {data: armis, model: constituents, scorer.aggregation: minimum, published: 0.48}
  - {data: armis, model: g_minimum, published: 0.54}
  - {data: hs_brexit, model: constituents, scorer.aggregation: sum, published: 0.59}
  - {data: hs_brexit, model: constituents, scorer.aggregation: mean, published: 0.70}
  - {data: hs_brexit, model: constituents, scorer.aggregation: median, published: 0.64}
  - {data: hs_brexit, model: constituents, scorer.aggregation: minimum, published: 0.59}
  - {data: hs_brexit, model: g_minimum, published: 0.77}
  - {data: md_agreement, model: constituents, scorer.aggregation: sum, published: 0.59}
  - {data: md_agreement, model: constituents, scorer.aggregation: mean, published: 0.60}
  - {data: md_agreement, model: constituents, scorer.aggregation: median, published: 0.61}
  - {data: md_agreement, model: constituents, scorer.aggregation: minimum, published: 0.60}
  - {data: md_agreement, model: g_minimum, published: 0.59}
  - {data: convabuse, experiment: mbert_classifier, published: 0.49}
  - {data: armis, experiment: mbert_classifier, published: 0.50}
  - {data: hs_brexit, experiment: mbert_classifier, published: 0.40}
  - {data: md_agreement, experiment: mbert_classifier, published: 0.68}

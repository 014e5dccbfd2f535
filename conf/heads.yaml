# A head is a column, a kind and a view. It can be the task, or be listed in aux.
# Each also takes a weight (its own λ) and a metric.
# `tied_to` and `gate_weight` apply to an auxiliary head, under every recipe, unless tie_heads=false.
heads:
  # Don't Patronize Me!
  pcl_subtask1: {view: paragraph, column: pcl, kind: binary, metric: f1, title: PCL}
  pcl_subtask2: {view: paragraph, column: categories, kind: multilabel, any_label: pcl}
  pcl_disagreement: {view: paragraph, column: annotators_differ, kind: binary}
  country: {view: paragraph, column: country, kind: multiclass}

  # Any corpus with votes or spans, PCL among them
  uncertainty: {view: paragraph, column: uncertainty, kind: multiclass, tied_to: pcl_subtask1}
  span: {view: span, column: category, kind: multiclass, gate_weight: 1.0}
  span_tags: {view: paragraph, column: marked_spans, kind: spans, metric: character_f1}
  agreement: {view: span, column: agreement, kind: multiclass}

  # Corpora of votes. The last three take the kind that suits the scale.
  disagreement: {view: paragraph, column: disagreement, kind: binary}
  hard_label: {view: paragraph, column: hard_label, kind: majority}
  soft_label: {view: paragraph, column: soft_label, kind: distribution}
  perspectives: {view: paragraph, column: ballots, kind: perspectives}

  # Heads that model the votes themselves, for learn_from or aux
  votes: {view: paragraph, column: votes, kind: votes}
  annotators: {view: paragraph, column: ballots, kind: annotators}

  # Masked language modelling, which needs no labels
  mlm: {view: paragraph, kind: self_supervised}

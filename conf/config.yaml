# Every key is explained in docs/reference/keys.md.
defaults:
  - _self_
  - heads
  - model: multitask # first, since a recipe or a corpus may choose another
  - recipe: null # see default_recipe
  - data: pcl
  - logger: csv
  - task: pcl_subtask1 # any head can be the task; a file only sets its defaults
  - experiment: null

default_recipe: # for the models multitask and blend, unless you name a recipe or an encoder
  pcl: large
  pcl/span_tags: long # for that task alone
  armis: large
  hs_brexit: large
  md_agreement: large
  toxic_spans: short
  other: fast

aux: []
aux_weight: 0.25 # λ; the recipes base, large and best have 0.5
weighting: fixed
tie_heads: true # see heads.yaml
learn_from: null # a head that answers the task in its place, such as votes
mode: joint
stages: # what mode=sequential trains, in order
  - {task: pcl_subtask1, aux: [uncertainty, span]}
  - {task: pcl_subtask2, aux: [span]}
members: [] # what model=committee trains; see recipe/best.yaml

folds: 0
seed: 1
name: null # what reports call the run
published: null
out: runs
rerun: false

encoder:
  name: null # the recipe's choice for the corpus
  layers: null # all
  frozen_layers: null # the recipe's share of the depth
  mix_layers: null
  projection: null
  lora_rank: null
  int8: null # wherever it is quicker

scorer:
  words: all
  aggregation: null # these three are chosen on validation unless given
  psi: null
  pi: null
  exact_words: 200000 # a larger index is searched by cells

probe:
  encoders: null # encoder.name, or else the recipe's choice

llm:
  epochs: 2
  lr: 3.0e-4
  rank: 8
  batch_tokens: 1024
  max_length: 128

trainer: # any other argument of Lightning's Trainer can be added
  max_epochs: null # from the recipe
  accelerator: auto
  devices: 1
  strategy: auto
  precision: auto
  callbacks: []
  pass_tokens: null # lower it if a GPU runs out of memory

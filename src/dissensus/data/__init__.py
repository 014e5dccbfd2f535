"""Corpora in memory: their annotations, views, derived labels and splits."""

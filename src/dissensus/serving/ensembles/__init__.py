"""Ensembles, which average the predictions of finished runs."""

"""Texts to predict on."""

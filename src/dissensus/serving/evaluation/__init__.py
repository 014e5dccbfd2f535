"""Evaluate a trained model on other labelled data."""

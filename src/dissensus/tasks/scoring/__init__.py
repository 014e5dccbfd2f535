"""Metrics, calibration, confidence intervals and inter-annotator agreement."""

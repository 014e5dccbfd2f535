"""The kinds of label, their metrics and their calibration. Nothing here imports torch."""

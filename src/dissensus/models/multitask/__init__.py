"""The multi-task, multi-view model: one encoder, and a head for each task."""

"""The kinds that model the votes themselves, and so answer several tasks."""

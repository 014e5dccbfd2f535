"""Vote models: kinds that model the individual votes, and so can answer several tasks."""

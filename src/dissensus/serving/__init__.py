"""Using a trained model: load, predict, explain, evaluate, export and ensemble."""

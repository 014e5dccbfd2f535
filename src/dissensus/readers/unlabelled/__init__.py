"""Read texts to predict on."""

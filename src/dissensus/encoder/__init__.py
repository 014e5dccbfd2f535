"""The Hugging Face encoder that the neural model and the scorer share."""

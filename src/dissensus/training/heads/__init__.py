"""The heads. Each pools the token states, gives the outputs of its kind, and has a loss."""

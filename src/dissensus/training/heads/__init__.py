"""The heads: each pools the tokens, gives the outputs of its kind, and has a loss."""

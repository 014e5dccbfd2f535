"""The settings: their schema, and how Hydra and the user's keys compose them."""

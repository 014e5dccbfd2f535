"""Read the user's own files of votes or texts. `load.py` is the entry point for votes."""

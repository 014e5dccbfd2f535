"""The user's own files of votes or texts. `load.py` is the one way in."""

"""The models that the multi-task model is compared with, and the blend of both."""

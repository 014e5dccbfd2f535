"""`model=probe`: one head trained on features from frozen pretrained models."""

"""Loading a pretrained model, from a folder or the Hugging Face Hub."""

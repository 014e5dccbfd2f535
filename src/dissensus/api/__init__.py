"""What the commands call, and what `import dissensus` offers. A file for each job."""

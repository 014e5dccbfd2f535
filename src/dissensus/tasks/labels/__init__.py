"""The kinds of label. Each reads its column, makes predictions and has its own metrics."""

"""`dissensus compare`, and the report in each run's folder. Start at `report.py`."""

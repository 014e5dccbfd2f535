def write_run_report(run):
    return ""

"""What the process-level suites share."""

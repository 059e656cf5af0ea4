"""The auditor's command: start a program with the probe in it, and write the report."""

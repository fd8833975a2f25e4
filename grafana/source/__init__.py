"""The code from which the dashboards and alert rules are written."""

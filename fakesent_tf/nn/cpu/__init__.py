"""The fast recurrence for CPUs and exports."""

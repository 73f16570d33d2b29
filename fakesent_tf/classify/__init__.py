"""The classifier: its labels, its teachers, its training, calibration and review."""

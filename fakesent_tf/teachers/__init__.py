"""Teachers: functions from sentences to vectors, whatever runs them. Internal."""

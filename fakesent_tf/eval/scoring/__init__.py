"""From a task's vectors to its scores and their intervals. Internal."""

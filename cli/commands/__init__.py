"""The command line. What each command does is imported only when it runs."""

import time

STARTED_NS = time.time_ns()  # of the command

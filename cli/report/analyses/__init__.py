"""Each analysis's part of a report. Its `Analysis` names the module that it uses."""

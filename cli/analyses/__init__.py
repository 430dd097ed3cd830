"""All that the command line knows of each analysis: its summary, report and example."""

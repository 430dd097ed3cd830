"""Write the workload of screen.py with its roster and shards as CSV."""

from screen import main

if __name__ == "__main__":
    main("csv")

"""Questions about finished artifacts: are they current, reproducible, comparable?"""

"""docs/kernels.md by the slow route: loops over events, a dense design, scikit-learn and SciPy.

It takes a spec whose models are written out, and gives each table as a list of rows.
"""

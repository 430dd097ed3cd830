"""Row expressions as Polars expressions. Every number is a float, and NaN is NULL throughout."""

//! Converts declared options and results from and to Python.

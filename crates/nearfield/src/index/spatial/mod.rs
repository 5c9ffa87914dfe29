//! What SciPy's k-d tree asks of a cloud.

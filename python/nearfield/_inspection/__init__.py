"""The jobs around a distance: align, measure, clean and compare."""

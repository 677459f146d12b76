"""Data directories, manifests, annotation files, folds and trials."""

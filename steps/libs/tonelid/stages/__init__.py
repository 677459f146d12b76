"""A module or package for each stage, named as run.sh's scripts are."""

"""Local and Slurm jobs."""

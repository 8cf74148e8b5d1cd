#!/bin/bash
# From the top of the checkout:  sbatch examples/analyze.slurm IMAGES OUTPUT_FOLDER
# Run `./run rototrans analyze` once on the login node first. It fetches the environment, which
# compute nodes often cannot, and fills the cache.
#SBATCH --job-name=rototrans
#SBATCH --nodes=1
#SBATCH --ntasks=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=00:30:00

./run mpirun -n "$SLURM_NTASKS" rototrans analyze "$1" -o "$2"

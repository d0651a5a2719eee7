#!/bin/bash
# Runs the driver as a Slurm job, like `tmrca submit`, for those who want the script in their own hands.
#   sbatch deploy/driver.sbatch JOB.yaml PROFILE.yaml
#SBATCH --job-name=tmrca-driver
#SBATCH --output=tmrca-driver-%j.log
#SBATCH --open-mode=append
#SBATCH --cpus-per-task=1
#SBATCH --mem=8G
#SBATCH --time=24:00:00
# A run always resumes, so a driver that is pre-empted can simply start again.
#SBATCH --requeue
set -euo pipefail

if [ $# -lt 2 ]; then
    echo "usage: sbatch driver.sbatch JOB.yaml PROFILE.yaml [more options of tmrca run]" >&2
    exit 2
fi
exec tmrca run "$1" --cluster "$2" "${@:3}"

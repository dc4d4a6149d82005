#!/bin/bash
#SBATCH --ntasks=8 --gpus-per-task=1 --cpus-per-task=4 --mem-per-cpu=8G --time=04:00:00
#SBATCH --signal=B:TERM@120
# This gives each of eight GPUs a worker. It has not been run under SLURM.
# Two minutes before the time limit, SLURM's signal stops the sweep as Ctrl-C would. Submit it again to resume.
# On CPUs, also export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK, or Dask gives each worker one core.
# The folder may be on a network's disk that supports file locks, which has been tested only by imitation.
source .venv/bin/activate
export HF_HOME=$SCRATCH/huggingface      # download the model here first, if the nodes are offline
export LLMABM_CACHE=/tmp/llmabm-$USER    # a local disk is faster, and needs no locks over the network
address=tcp://$(hostname):8786

dask scheduler --port 8786 --no-dashboard &
srun dask worker "$address" --nthreads 1 --memory-limit 0 --no-dashboard --death-timeout 120 &
exec llmabm sweep partisan --preset paper --llm hf:MODEL --scheduler "$address" --out runs/paper

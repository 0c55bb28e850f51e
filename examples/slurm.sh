#!/usr/bin/env bash
# One of DCR's tables on COCO: sbatch examples/slurm.sh dcr-2
# "COCO on a cluster" in docs/training.md says where the data comes from.
# Add your cluster's --partition and --account. If the time runs out, submit it again.
#SBATCH --job-name=tellapart
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --mem=48G
#SBATCH --time=48:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

table=${1:-dcr-2}
data=${DATA:-$PWD/coco} # dataset_coco.json, trainval_36/ and similar_test.json
work=${WORK:-$PWD/runs} # every node must mount both
export TELLAPART_CACHE=$work/cache
mkdir -p "$work"

# Each task takes one GPU. DCR's tables share one --out, and so the rows that they have in common.
srun --kill-on-bad-exit tellapart sweep "$data/dataset_coco.json" \
  --table "$table" --out "$work/dcr" --format latex \
  --set "features.file=$data/trainval_36" \
  --set "evaluation.similar.file=$data/similar_test.json" \
  --set evaluation.judge=listener \
  >"$work/$table.tex"

executor: slurm
jobs: 100
retries: 2
slurm-requeue: true # A pre-empted training resumes from its last epoch.
latency-wait: 60
slurm-status-command: squeue # Works with or without accounting.

default-resources:
  # slurm_account: my_account
  # slurm_partition: my_cpu_partition
  mem_mb: 4000 * attempt
  runtime: 30 * attempt # minutes

set-resources:
  prepare: { mem_mb: 8000 * attempt }
  decompose: { mem_mb: 8000 * attempt }
  train: &gpu
    # slurm_partition: my_gpu_partition
    gpu: 1
    mem_mb: 8000 * attempt
    runtime: 60 * attempt
  import_checkpoint: *gpu
  check_model: *gpu
  fit_universal: *gpu
  tune: *gpu
  attack: *gpu
  evaluate: *gpu
  geometry: *gpu
  train_on_images: *gpu
  query_images: *gpu

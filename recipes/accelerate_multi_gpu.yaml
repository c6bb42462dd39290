# accelerate launch --config_file accelerate_multi_gpu.yaml -m hf_agn train DATA --output DIR
# The training recipe chooses the precision.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4 # one for each GPU
machine_rank: 0
gpu_ids: all
main_training_function: main
mixed_precision: "no"
use_cpu: false

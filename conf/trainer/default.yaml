# Arguments of Lightning's Trainer. Add others with +trainer.KEY=VALUE.
max_epochs: ${recipe.epochs}
accelerator: auto  # a CUDA GPU if there is one, else the CPU
devices: 1
num_nodes: 1
precision: auto  # the fastest that the hardware has; or 32, bf16, int16 (CPU), tf32 (GPU)
enable_progress_bar: true

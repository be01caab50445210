# Arguments of Lightning's Trainer. Add others with +trainer.KEY=VALUE.
max_epochs: ${recipe.epochs}
accelerator: auto  # a CUDA GPU if there is one, else the CPU
devices: 1
precision: auto  # auto, 32 or bf16
enable_progress_bar: true

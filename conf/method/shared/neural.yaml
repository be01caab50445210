batch_size: ${recipe.batch_size}
lr: ${recipe.lr}  # Adam
lr_milestones: ${recipe.lr_milestones}  # epochs at which lr is multiplied by lr_factor
lr_factor: 0.3
weight_decay: ${recipe.weight_decay}
reweight: false  # weight each class by the inverse of its effective number of rows
reweight_from: ${recipe.reweight_from}  # the first such epoch, counted from 0
beta: 0.9999  # 0 weights all classes alike; near 1, by inverse frequency

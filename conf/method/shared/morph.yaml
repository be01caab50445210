malware_threshold: 0.6  # tau_m
benign_threshold: 0.0  # tau_b, which the paper leaves out
cap: null  # N_M: the most rows of each kind in a month
pseudo_weight: 1.0  # lambda
pseudo_lr: 1e-4
pseudo_epochs: 1
paired_rows: null  # initial rows in an epoch, drawn anew each month; null takes all
alternate: false  # with labels_per_month: labels and pseudo-labels in alternate months

# Raw bytes as in the paper: only addresses are blanked, and files keep their lengths. Their other text can be read.
defaults: [default, _self_]
name: paper_raw
blank_all_text: false
hide_length: false

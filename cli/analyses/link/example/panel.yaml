# Three years of essays, judged by six markers who may call a tie. (All are made up.)
#   heldout link fit panel.yaml -o runs/panel

estimator: joint_offset

judgments:                # within and across any number of sets, in one table
  path: panel.csv         # its column winner says left, right or tie
  columns: {a_item: left, a_set: left_year, b_item: right, b_set: right_year, judge: marker}

hub: {set_id: y2023}      # its mean is the ruler's zero
judge: {model_variant: btl_e_b}
per_judge: true           # each marker has a position bias and a lapse rate of their own

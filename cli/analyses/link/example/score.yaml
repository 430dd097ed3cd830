# Step 4 of 4: score the link on 300 judgments across the years that it never saw.
#   heldout link predict score.yaml -o runs/score

fit: runs/link
pairs: held_out.csv           # without y_a, the pairs are predicted and not scored

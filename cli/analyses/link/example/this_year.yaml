# Step 2 of 4: the same for this year's essays. Each scale averages zero, so they do not yet compare.
#   heldout link scale this_year.yaml -o runs/this_year

set_id: this_year
observations: this_year.csv
model_variant: btl_e_b        # both scales need the variant of the link's judge
trait: overall quality

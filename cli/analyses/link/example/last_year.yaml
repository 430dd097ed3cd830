# Are this year's essays better than last year's? (The essays and the judge are made up.)
# Step 1 of 4: put last year's 40 essays on a scale, from 400 judgments of pairs.
#   heldout link scale last_year.yaml -o runs/last_year

set_id: last_year
observations: last_year.csv   # y_a is 1 where essay A, shown first, won
model_variant: btl_e_b        # the judge may lapse (e), and may favour the first essay (b)
trait: overall quality        # sets judged on different traits will not be linked

# Step 3 of 4: find the offset between the two scales, from 120 judgments across the years.
#   heldout link fit link.yaml -o runs/link

# E3 refits both years with the offset. Or fixed_shape_offset (E1), gaussian_posterior_bridge (E2).
estimator: joint_offset

hub: {set_id: last_year, artifact: runs/last_year}     # its mean is the ruler's zero
spoke: {set_id: this_year, artifact: runs/this_year}   # its mean is the offset
cross: cross.csv
judge: {artifact: runs/last_year}                      # its variant; E3 estimates the judge anew

provenance:
  expected:
    counts: {cross: 120}      # refuse to run on a file that has lost or gained rows

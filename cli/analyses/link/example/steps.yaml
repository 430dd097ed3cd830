run:
  - link fit spec.yaml -o runs/direct
  - link scale last_year.yaml -o runs/last_year
  - link scale this_year.yaml -o runs/this_year -q
  - link fit link.yaml -o runs/link
  - link predict score.yaml -o runs/score
  - link fit link.yaml -o runs/e1 -q --set estimator=fixed_shape_offset
  - link fit link.yaml -o runs/e2 -q --set estimator=gaussian_posterior_bridge
  - link predict score.yaml -o runs/score_e1 -q --set fit=runs/e1
  - link predict score.yaml -o runs/score_e2 -q --set fit=runs/e2
  - compare runs/score runs/score_e1 runs/score_e2
report:
  - runs/last_year
  - runs/link
  - runs/e1
  - runs/e2
  - runs/score
  - runs/score_e1
  - runs/score_e2

run: [select spec.yaml -o runs/carbon, map map.yaml -o runs/map]
report: [runs/carbon, runs/map]

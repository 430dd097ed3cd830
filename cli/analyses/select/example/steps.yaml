run: [select spec.yaml -o runs/carbon]
report: [runs/carbon]

run: [rules spec.yaml -o runs/coho]
report: [runs/coho]

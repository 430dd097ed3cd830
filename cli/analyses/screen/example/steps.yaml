run: [screen spec.yaml -o runs/raters]
report: [runs/raters]

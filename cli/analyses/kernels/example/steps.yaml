run: [kernels spec.yaml -o runs/reward]
report: [runs/reward]

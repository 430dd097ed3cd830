# Where is topsoil carbon high, and where can the map be trusted? Run spec.yaml first.

selection: runs/carbon    # a result of heldout select
grid: grid.csv            # a row for each cell, with x, y and the selected variables; or a GeoTIFF

weights: importance       # how the variables count in the area of applicability; or equal

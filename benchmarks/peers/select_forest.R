# Peer for `heldout select` with the forest learner: ranger, 500 trees, on the artifact's folds.
# needs: r-base r-ranger r-nanoparquet r-yaml (conda-forge)
# usage: Rscript select_forest.R WORKLOAD_DIR ARTIFACT
# Times one set of each size that the artifact's sweep scored, the selected set on every fold and
# the others on two, and scales to the sweep by training rows. Lacks the blocks, the null model,
# the variogram and the output tables.
suppressPackageStartupMessages(library(ranger))
cpu <- function() sum(proc.time()[-3], na.rm = TRUE)
read <- function(...) as.data.frame(nanoparquet::read_parquet(file.path(...)))

args <- commandArgs(trailingOnly = TRUE)
spec <- yaml::read_yaml(file.path(args[1], "forest.yaml"))
points <- read(args[1], spec$points)
fold <- read(args[2], "folds.parquet")$fold
history <- subset(read(args[2], "history.parquet"), step > 0)
selected <- history$variable[history$chosen]
X <- as.matrix(points[union(selected, spec$candidates)])
y <- points[[spec$response]]

errors <- function(k, size) {
  test <- fold == k
  forest <- ranger(x = X[!test, 1:size, drop = FALSE], y = y[!test], num.trees = 500,
                   min.node.size = 5, oob.error = FALSE, num.threads = 1, verbose = FALSE, seed = k)
  y[test] - predict(forest, X[test, 1:size, drop = FALSE], num.threads = 1)$predictions
}

n_train <- length(y) - tabulate(fold)
K <- length(n_train)
sets <- tabulate(history$step)
untimed <- 0
fits <- 0
for (size in seq_along(sets)) {
  folds <- if (size == length(selected)) seq_len(K) else (2 * size + 0:1) %% K + 1
  before <- cpu()
  e <- unlist(lapply(folds, errors, size))
  untimed <- untimed + (cpu() - before) * (sets[size] * sum(n_train) / sum(n_train[folds]) - 1)
  fits <- fits + length(folds)
  if (size == length(selected)) rmse <- sqrt(mean(e^2))
}

cat(sprintf('{"peer": "ranger %s", "seconds": %.2f, "scaled_from": "%d of %d fits", "score": %f}\n',
            packageVersion("ranger"), cpu() + untimed, fits, K * sum(sets), rmse))

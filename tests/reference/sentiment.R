# The items of the sentiment data (Lalor et al., 2018) whose 2PL slope is under 0.3 in R mirt.
# Usage: Rscript sentiment.R responses.csv sentiment.json
library(mirt)
paths <- commandArgs(trailingOnly = TRUE)
log <- read.csv(paths[1])
scores <- tapply(log$score, log[c("person", "item")], identity)
fit <- mirt(scores, 1, "2PL", quadpts = 121, TOL = 1e-4, verbose = FALSE, technical = list(NCYCLES = 3000))
slopes <- coef(fit, simplify = TRUE)$items[, "a1"]
jsonlite::write_json(list(flat = colnames(scores)[slopes < 0.3]), paths[2])

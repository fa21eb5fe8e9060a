# Writes coef.json: mirt's tables of coefficients as R prints and writes them, and its EAP scores from them.
# Usage: Rscript coef.R
library(mirt)
set.seed(1)
slopes <- matrix(c(1.2, 0.8, 1.5, 1, 1.3, 1.1))
steps <- rbind(c(0.5, NA, NA), c(-0.4, NA, NA), c(1, 0, -1), c(1.2, -0.5, NA), c(0.8, -0.3, NA), c(1.5, 0.2, -1.1))
mixed <- simdata(slopes, steps, 600, itemtype = c("2PL", "2PL", rep("graded", 4)))
binary <- (mixed > 0) * 1
fits <- list(
  three = mirt(binary, 1, "2PL", guess = 0.1, verbose = FALSE),
  rasch = mirt(binary, 1, "Rasch", verbose = FALSE),
  graded = mirt(mixed, 1, c("2PL", "2PL", rep("graded", 4)), verbose = FALSE),
  gpcm = mirt(mixed, 1, c("2PL", "2PL", rep("gpcm", 4)), verbose = FALSE)
)
text <- function(output) paste(capture.output(output), collapse = "\n")
options(width = 200)
frozen <- lapply(fits, function(fit) {
  tables <- lapply(c(slope = FALSE, irt = TRUE), function(irt) coef(fit, simplify = TRUE, IRTpars = irt))
  answers <- extract.mirt(fit, "data")[1:8, ]
  list(
    answers = answers,
    eap = fscores(fit, response.pattern = answers, quadpts = 201, theta_lim = c(-10, 10))[, "F1"],
    printed = lapply(tables, function(table) text(print(table))),
    csv = lapply(tables, function(table) text(write.csv(table$items))),
    csv2 = lapply(tables, function(table) text(write.csv2(table$items))),
    table = lapply(tables, function(table) text(write.table(table$items)))
  )
})
writeLines(jsonlite::toJSON(frozen, auto_unbox = TRUE, digits = 10), "coef.json")

# R's own files, for the readers of responses.
scores <- matrix(c(1L, 0L, 1L, 0L, 1L, 1L, NA, 1L, 0L), 3, dimnames = list(c("007", "Ren\u00e9e", "c"), c("q1", "q2", "q3")))
frame <- as.data.frame(scores)
frame$q2 <- factor(frame$q2, levels = c(1, 0))
bare <- unname(scores)
only_items <- `rownames<-`(scores + 0, NULL)
tibble <- structure(data.frame(id = rownames(scores), scores == 1, row.names = NULL), class = c("tbl_df", "tbl", "data.frame"))
title <- "not a table"
saveRDS(scores, "../samples/scores.rds")
save(frame, bare, only_items, tibble, title, file = "../samples/scores.rda", compress = "xz")

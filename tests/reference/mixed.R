# A simulated test of five dichotomous and five partial-credit items in two groups, and R mirt's view of it.
# Usage: Rscript mixed.R mixed.json
suppressMessages(library(mirt))
set.seed(1)
n <- 900
group <- rep(c("first", "second"), each = n / 2)
theta <- matrix(ifelse(group == "first", rnorm(n), rnorm(n, 0.5, 1.2)))
d <- cbind(c(1, 0.5, 0, -0.5, -1, 1.5, 1, 2, 0.8, 1.2), c(rep(NA, 5), 0, -1, 0.5, -0.8, 0), c(rep(NA, 5), -1.5, NA, -1, NA, -1.4))
y <- simdata(matrix(seq(0.9, 1.8, by = 0.1)), d, itemtype = rep(c("dich", "graded"), each = 5), Theta = theta)
settings <- list(quadpts = 121, TOL = 1e-7, verbose = FALSE, technical = list(theta_lim = c(-9, 9), NCYCLES = 5000))
single <- function(types, ...) do.call(mirt, c(list(y, 1, rep(types, each = 5), ...), settings))
grouped <- function(shared) do.call(multipleGroup, c(list(y, 1, group, invariance = c(shared, "free_means", "free_var"), SE = TRUE), settings))
items <- function(table) as.data.frame(table[, grepl("^[ab]", colnames(table))])
describe <- function(fit) list(log_likelihood = extract.mirt(fit, "logLik"), items = items(coef(fit, simplify = TRUE, IRTpars = TRUE)$items))

graded <- single(c("2PL", "graded"), SE = TRUE)
scores <- function(method) fscores(graded, method = method, quadpts = 121, theta_lim = c(-9, 9), full.scores.SE = TRUE)
sums <- fscores(graded, method = "EAPsum", full.scores = FALSE, quadpts = 121, theta_lim = c(-9, 9), verbose = FALSE)
both <- grouped(colnames(y))
second <- coef(both, printSE = TRUE)$second$GroupPars
mantel <- mantelhaen.test(table(group, y[, 1], rowSums(y[, 1:5])))
jsonlite::write_json(list(
  responses = apply(y, 1, paste, collapse = ""),
  `2pl+grm` = describe(graded),
  `2pl+gpcm` = describe(single(c("2PL", "gpcm"))),
  `rasch+pcm` = describe(single(c("Rasch", "Rasch"))),
  se_item6 = coef(graded, IRTpars = TRUE, printSE = TRUE)[[6]]["SE", ],
  scores = list(eap = scores("EAP")[1:20, ], map = scores("MAP")[1:20, ], wle = scores("WLE")[1:20, ]),
  score_table = sums[, 2:3],
  s_x2 = itemfit(graded, quadpts = 121)[, 2:3],
  infit = itemfit(graded, "infit", method = "EAP")[, c("infit", "outfit")],
  lz = personfit(graded, Theta = scores("WLE")[, 1, drop = FALSE])$Zh[1:20],
  m2 = M2(graded, quadpts = 121)[c("M2", "df", "RMSEA", "SRMSR")],
  groups = list(log_likelihood = extract.mirt(both, "logLik"), second = second["par", ], se = second["SE", ],
                scores = fscores(both, quadpts = 121, theta_lim = c(-9, 9))[c(1:5, 896:900)]),
  dif = sapply(c(1, 6), function(item) 2 * (extract.mirt(grouped(colnames(y)[-item]), "logLik") - extract.mirt(both, "logLik"))),
  mantel = list(chi2 = unname(mantel$statistic), odds = unname(mantel$estimate), interval = as.vector(mantel$conf.int))
), commandArgs(trailingOnly = TRUE)[1], auto_unbox = TRUE, digits = 7, na = "null", dataframe = "columns")

# Writes lsat.json: R mirt's fits of the LSAT data of Bock and Lieberman (1970).
# Run from this folder with mirt and jsonlite installed.
suppressMessages(library(mirt))

frozen <- function(y, type, model = 1, ...) {
  fit <- mirt(y, model, type, SE = TRUE, quadpts = 121, TOL = 1e-9, verbose = FALSE,
              technical = list(NCYCLES = 50000), ...)
  tables <- coef(fit, IRTpars = TRUE, printSE = TRUE)[1:5]
  pick <- function(row, column) unname(sapply(tables, function(table) table[row, column]))
  patterns <- unique(y)
  scores <- lapply(c(eap = "EAP", map = "MAP", wle = "WLE"), function(method)
    unname(fscores(fit, method = method, response.pattern = patterns, quadpts = 121)[, 1:2]))
  list(log_likelihood = extract.mirt(fit, "logLik"), aic = extract.mirt(fit, "AIC"), bic = extract.mirt(fit, "BIC"),
       variance = coef(fit, simplify = TRUE)$cov[1], reliability = marginal_rxx(fit),
       a = pick("par", "a"), b = pick("par", "b"), se_a = pick("SE", "a"), se_b = pick("SE", "b"),
       patterns = apply(patterns, 1, paste, collapse = ""), scores = scores)
}

cases <- lapply(list(lsat6 = LSAT6, lsat7 = LSAT7), function(counts) {
  y <- expand.table(as.matrix(counts))
  list(rasch = frozen(y, "Rasch"), `1pl` = frozen(y, "2PL", mirt.model("F = 1-5\nCONSTRAIN = (1-5, a1)")),
       `2pl` = frozen(y, "2PL"), guessing_0.2 = frozen(y, "2PL", guess = 0.2))
})
cases$mirt_version <- as.character(packageVersion("mirt"))
jsonlite::write_json(cases, "lsat.json", auto_unbox = TRUE, digits = 6, na = "null")

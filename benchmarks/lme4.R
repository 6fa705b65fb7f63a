# Time lme4 from data frame to standard errors. Arguments: a CSV file, formula, family and runs.
# It prints the times and the last fit's answer as JSON.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1])
formula <- as.formula(given[2])

fit <- function() {
  if (given[3] == "linear") lmer(formula, data) else glmer(formula, data, binomial)
}
seconds <- c()
for (run in seq_len(as.integer(given[4]))) {
  seconds[run] <- system.time(cov <- vcov(last <- fit()))[["elapsed"]]
}

numbers <- function(values) {
  keys <- sub("(Intercept)", "Intercept", names(values), fixed = TRUE)
  sprintf("{%s}", paste(sprintf('"%s": %.15g', keys, values), collapse = ", "))
}
sds <- sapply(VarCorr(last), function(term) sqrt(term[1, 1]))
names(sds) <- sprintf("sd(Intercept | %s)", names(sds))
cat(sprintf(
  '{"seconds": [%s], "answer": {"estimate": %s, "se": %s, "loglik": %.15g}}\n',
  paste(seconds, collapse = ", "),
  numbers(c(fixef(last), sds, if (isLMM(last)) c(sigma = sigma(last)))),
  numbers(setNames(sqrt(diag(as.matrix(cov))), rownames(cov))),
  logLik(last)
))

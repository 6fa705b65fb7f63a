# Time lme4 from data frame to standard errors. Arguments: a CSV file, formula, family and runs.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1])
formula <- as.formula(given[2])

fit <- function() {
  if (given[3] == "linear") lmer(formula, data) else glmer(formula, data, binomial)
}
seconds <- replicate(as.integer(given[4]), system.time(vcov(fit()))[["elapsed"]])
cat("[", paste(seconds, collapse = ","), "]\n")

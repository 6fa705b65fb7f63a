# Time one of R's packages from data frame to standard errors.
# Its arguments are a CSV file, and JSON with the peer, formula, family, options and runs.
# It prints the times and the last fit's answer as JSON, under probreg's names.
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1], stringsAsFactors = TRUE)
work <- jsonlite::fromJSON(given[2])
cores <- parallel::detectCores()

formulas <- lapply(strsplit(work$formula, ";")[[1]], as.formula)
formula <- formulas[[1]]
further <- function(parameters, otherwise) {
  own <- Filter(function(each) deparse(each[[2]]) %in% parameters, formulas[-1])
  if (length(own)) own[[1]][-2] else otherwise
}

named <- function(values, prefix = "") {
  keys <- sub("(Intercept)", "Intercept", names(values), fixed = TRUE)
  for (column in names(Filter(is.factor, data))) {
    for (level in levels(data[[column]])) {
      keys[keys == paste0(column, level)] <- sprintf("%s[T.%s]", column, level)
    }
  }
  setNames(as.list(values), paste0(prefix, keys, recycle0 = TRUE))
}
errors <- function(cov, prefix = "") {
  named(setNames(sqrt(diag(as.matrix(cov))), rownames(cov)), prefix)
}
sds <- function(terms) {
  found <- lapply(terms, function(term) sqrt(term[1, 1]))
  setNames(found, sprintf("sd(Intercept | %s)", names(terms)))
}

peers <- list()
peers$lme4 <- list(
  fit = function() {
    if (work$family == "linear") lmer(formula, data) else glmer(formula, data, binomial)
  },
  answer = function(fit, cov) {
    noise <- if (isLMM(fit)) list(sigma = sigma(fit))
    estimate <- c(named(fixef(fit)), sds(VarCorr(fit)), noise)
    list(estimate = estimate, se = errors(cov), loglik = c(logLik(fit)))
  }
)
peers$glmmTMB <- list(
  fit = function() {
    glmmTMB(
      formula, data,
      family = switch(work$family, linear = gaussian, negative_binomial = nbinom2),
      dispformula = further("sigma", ~1),
      ziformula = further("zero", if (is.null(work$options$zeros)) ~0 else ~1),
      control = glmmTMBControl(parallel = cores)
    )
  },
  answer = function(fit, cov) {
    coef <- fixef(fit)
    estimate <- c(
      named(coef$cond),
      sds(VarCorr(fit)$cond),
      if (length(coef$disp) > 1) named(coef$disp, "sigma ~ "),
      if (work$family == "negative_binomial") list(dispersion = 1 / sigma(fit)),
      if (length(coef$zi) > 1) named(coef$zi, "zero ~ "),
      if (length(coef$zi) == 1) list(zero = plogis(coef$zi[[1]]))
    )
    list(estimate = estimate, se = errors(cov$cond), loglik = c(logLik(fit)))
  }
)
peers$ordinal <- list(
  fit = function() clmm(formula, data = transform(data, y = ordered(y))),
  answer = function(fit, cov) {
    slopes <- names(fit$beta)
    list(estimate = c(named(fit$beta), sds(VarCorr(fit))), se = errors(cov[slopes, slopes]))
  }
)
smoothing <- function(fit, method) list(
  package = "mgcv",
  fit = function() {
    cubic <- as.formula(gsub("s\\((\\w+)\\)", "s(\\1, bs = 'cr')", work$formula))
    family <- switch(work$family, linear = gaussian, logistic = binomial)
    match.fun(fit)(cubic, family, data, method = method, control = gam.control(nthreads = cores))
  },
  answer = function(fit, cov) {
    # bam centres its curves on a sample of the rows, which moves the intercept.
    plain <- seq(if (method == "fREML") 2 else 1, fit$nsdf)
    noise <- if (work$family == "linear") list(sigma = sqrt(fit$sig2))
    list(estimate = c(named(coef(fit)[plain]), noise), se = errors(cov[plain, plain, drop = FALSE]))
  }
)
peers$mgcv <- smoothing("gam", "REML")
peers$bam <- smoothing("bam", "fREML")
peers$mice <- list(
  fit = function() {
    completed <- complete(mice(data, m = 20, printFlag = FALSE), "all")
    summary(pool(lapply(completed, function(table) lm(formula, table))))
  },
  cov = function(fit) fit$std.error,
  answer = function(fit, cov) {
    list(estimate = named(setNames(fit$estimate, fit$term)), se = named(setNames(cov, fit$term)))
  }
)
peers$fixest <- list(
  fit = function() {
    barred <- gsub("absorb\\((\\w+)\\)", "\\1", sub("+ absorb", "| absorb", work$formula, fixed = TRUE))
    fit <- switch(work$family, linear = feols, poisson = fepois)
    fit(as.formula(barred), data, cluster = ~firm, nthreads = cores, notes = FALSE)
  },
  answer = function(fit, cov) list(estimate = named(coef(fit)), se = errors(cov))
)

peer <- peers[[work$peer]]
suppressMessages(library(peer$package %||% work$peer, character.only = TRUE))
seconds <- c()
for (run in seq_len(work$runs)) {
  seconds[run] <- system.time(cov <- (peer$cov %||% vcov)(last <- peer$fit()))[["elapsed"]]
}
result <- list(seconds = I(seconds), answer = peer$answer(last, cov))
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA), "\n")

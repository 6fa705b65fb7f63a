# From a fit in R to a record of its numbers, under probreg's names.

# So that R names a factor's columns f[T.b].
contr.bracketed <- function(levels, ...) {
  coding <- contr.treatment(levels, ...)
  colnames(coding) <- paste0("[T.", colnames(coding), "]")
  coding
}
options(contrasts = c("contr.bracketed", "contr.poly"))

named <- function(values) {
  as.list(setNames(values, gsub("(Intercept)", "Intercept", names(values), fixed = TRUE)))
}

record <- function(coef, cov, loglik = NULL, parameters = NULL, ...) {
  se <- sqrt(diag(as.matrix(cov)))[names(coef)]
  found <- list(coef = named(coef), se = named(se), loglik = as.numeric(loglik), ...)
  if (length(parameters)) found$parameters <- named(parameters)
  Filter(length, found)
}

# lme4 calls the grouping a:b of (1 | a/b) "b:a", and the second term of (x || g) "g.1".
grouping <- function(name) sub("^class:school$", "school:class", sub("\\.[0-9]+$", "", name))

variances <- function(covariances) {
  found <- c()
  for (j in seq_along(covariances)) {
    cov <- covariances[[j]]
    group <- grouping(names(covariances)[j])
    columns <- rownames(cov)
    found[sprintf("sd(%s | %s)", columns, group)] <- sqrt(diag(cov))
    if (nrow(cov) == 2) {
      found[sprintf("cor(%s, %s | %s)", columns[1], columns[2], group)] <- cov2cor(cov)[1, 2]
    }
  }
  found
}

# The modes of the first three levels of each grouping that is one column.
modes <- function(effects) {
  lapply(effects[!grepl(":", names(effects))], function(table) {
    lapply(setNames(nm = rownames(table)[1:3]), function(level) named(unlist(table[level, , drop = FALSE])))
  })
}

answer <- function(fit, ...) UseMethod("answer")
answer.lm <- function(fit) record(coef(fit), vcov(fit), logLik(fit), c(sigma = sigma(fit)))
answer.polr <- function(fit) record(coef(fit), vcov(fit), logLik(fit), fit$zeta)

answer.negbin <- function(fit) {
  theta <- theta.ml(fit$y, fitted(fit), limit = 100, eps = 1e-11) # glm.nb stops it at 1e-4
  record(coef(fit), vcov(fit), logLik(fit), c(dispersion = 1 / c(theta)))
}

answer.glm <- function(fit) {
  if (family(fit)$family != "Gamma") return(record(coef(fit), vcov(fit), logLik(fit)))
  # R's log-likelihood for the gamma is not at its maximum in the dispersion.
  record(coef(fit), vcov(fit), NULL, c(dispersion = summary(fit)$dispersion))
}

answer.multinom <- function(fit) {
  cov <- vcov(fit)
  names <- sub(":", " ~ ", rownames(cov))
  dimnames(cov) <- list(names, names)
  record(setNames(c(t(coef(fit))), names), cov, logLik(fit))
}

answer.logistf <- function(fit) {
  # logistf's own covariance is of an augmented table, so only its profile intervals are kept.
  list(coef = named(coef(fit)), lower = named(fit$ci.lower), upper = named(fit$ci.upper))
}

answer.merMod <- function(fit) {
  parameters <- c(if (isLMM(fit)) c(sigma = sigma(fit)), variances(VarCorr(fit)))
  df <- if (isREML(fit)) named(coef(summary(fit))[, "df"])
  record(fixef(fit), vcov(fit), logLik(fit), parameters, df = df, modes = modes(ranef(fit)))
}

answer.glmmTMB <- function(fit) {
  own <- switch(family(fit)$family,
    truncated_nbinom2 = c(dispersion = 1 / sigma(fit), zero = plogis(fixef(fit)$zi[[1]])),
    nbinom2 = c(dispersion = 1 / sigma(fit)),
    Gamma = c(dispersion = sigma(fit)^2),
    beta = ,
    betabinomial = c(precision = sigma(fit)),
    t = c(sigma = sigma(fit), nu = unname(family_params(fit)))
  )
  parameters <- c(own, variances(VarCorr(fit)$cond))
  record(fixef(fit)$cond, vcov(fit)$cond, logLik(fit), parameters, modes = modes(ranef(fit)$cond))
}

answer.survreg <- function(fit) {
  own <- if (fit$dist == "weibull") c(shape = 1 / fit$scale) else c(sigma = fit$scale)
  record(coef(fit), vcov(fit), logLik(fit), own)
}

answer.clmm <- function(fit) {
  parameters <- c(fit$alpha, variances(VarCorr(fit)))
  record(fit$beta, vcov(fit), logLik(fit), parameters, modes = modes(ranef(fit)))
}

with_cov <- function(fit, cov, ...) record(coef(fit), cov(fit, ...))

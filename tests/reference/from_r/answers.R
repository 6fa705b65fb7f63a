# Fit each model in R, and write answers.json. Run from the root of the repository.
packages <- c("MASS", "nnet", "sandwich", "logistf", "lme4", "lmerTest", "glmmTMB", "ordinal", "survival")
for (package in packages) suppressMessages(library(package, character.only = TRUE))
folder <- "tests/reference/from_r"
source(file.path(folder, "record.R"))

answers <- list()
use <- function(path) {
  table_file <<- path
  d <<- na.omit(read.csv(path, stringsAsFactors = TRUE))
}
# `options` are those of probreg's Model, and `arguments` those of its method.
case <- function(name, formula, family, method, fit, options = NULL, arguments = NULL) {
  stopifnot(is.null(answers[[name]]))
  found <- if (is.object(fit)) answer(fit) else fit
  asked <- list(
    file = table_file, formula = formula, family = family, method = method,
    options = options, arguments = arguments
  )
  answers[[name]] <<- c(Filter(length, asked), found)
}

# R's default tolerances stop sooner than the comparison needs.
tight <- glm.control(1e-13, 200)
GLM <- function(...) eval.parent(substitute(glm(..., data = d, control = tight)))
POLR <- function(...) eval.parent(substitute(polr(..., data = d, Hess = TRUE, control = list(reltol = 1e-15))))
MULTINOM <- function(...) {
  eval.parent(substitute(multinom(..., data = d, Hess = TRUE, trace = FALSE, reltol = 1e-15, maxit = 2000)))
}
fine <- list(rhoend = 1e-9, maxfun = 1e5)
LMER <- function(...) {
  eval.parent(substitute(lmer(..., data = d, control = lmerControl("bobyqa", optCtrl = fine))))
}
GLMER <- function(...) {
  eval.parent(substitute(glmer(..., data = d, control = glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = fine))))
}
TMB <- function(...) eval.parent(substitute(glmmTMB(..., data = d)))
CLMM <- function(...) eval.parent(substitute(clmm(..., data = d)))

use(file.path(folder, "pupils.csv"))
case("lm", "score ~ x * f", "linear", "ols", lm(score ~ x * f + offset(off), d, weights = w),
  list(offset = "off", precisions = "w"))
case("student", "wild ~ x + f", "student", "mle", TMB(wild ~ x + f, family = t_family))
for (link in c("logit", "probit", "cloglog")) {
  case(link, "k ~ x + f", sub("logit", "logistic", link), "irls",
    GLM(cbind(k, n - k) ~ x + f + offset(off), binomial(link)), list(trials = "n", offset = "off"))
}
case("poisson", "count ~ x + f", "poisson", "irls",
  GLM(count ~ x + f + offset(log(time)), poisson, weights = copies),
  list(exposure = "time", frequencies = "copies"))
case("glm.nb", "burst ~ x + f", "negative_binomial", "irls",
  glm.nb(burst ~ x + f + offset(log(time)), d, control = glm.control(1e-11, 200)), list(exposure = "time"))
case("gamma", "cost ~ x + f", "gamma", "irls", GLM(cost ~ x + f, Gamma("log")))
case("polr", "rating ~ x + f", "ordinal", "irls",
  POLR(factor(rating) ~ x + f + offset(off), weights = copies), list(offset = "off", frequencies = "copies"))
case("multinom", "rating ~ x + f", "multinomial", "irls", MULTINOM(factor(rating) ~ x + f))
case("logistf", "hit ~ x + f", "logistic", "firth", logistf(hit ~ x + f, d))

# Each sandwich, under least squares and under a link that is not canonical.
sandwiches <- function(formula, family, method, fit, weighted) {
  one <- function(name, found, ...) {
    case(paste(family, name), formula, family, method, found, arguments = list(...))
  }
  for (type in paste0("HC", 0:3)) one(type, with_cov(fit, vcovHC, type = type), cov = type)
  one("HAC", with_cov(fit, NeweyWest, lag = 4, prewhite = FALSE), cov = "HAC", lags = 4)
  one("clustered", with_cov(fit, vcovCL, d["school"], "HC1"), cluster = "school")
  both <- c("school", "rater")
  one("two-way", with_cov(fit, vcovCL, d[both], "HC1"), cluster = both)
  one("weighted", with_cov(weighted, vcovHC, type = "HC3"), cov = "HC3", weights = "w")
}
sandwiches("score ~ x + f", "linear", "ols", lm(score ~ x + f, d), lm(score ~ x + f, d, weights = w))
sandwiches("hit ~ x + f", "probit", "irls", GLM(hit ~ x + f, binomial("probit")),
  GLM(hit ~ x + f, quasibinomial("probit"), weights = w))

both_ways <- function(name, formula) {
  case(paste("reml", name), formula, "linear", "reml", LMER(as.formula(formula)))
  case(paste("ml", name), formula, "linear", "mle", LMER(as.formula(formula), REML = FALSE))
}
both_ways("uncorrelated", "score ~ x + f + (x || school)")
both_ways("nested", "score ~ x + f + (1 | school/class)")
both_ways("crossed slopes", "score ~ x + f + (x | school) + (x | rater)")
case("reml with precisions", "score ~ x + (x | school)", "linear", "reml",
  LMER(score ~ x + (x | school), weights = w, offset = off), list(precisions = "w", offset = "off"))
case("glmer logistic", "k ~ x + (x | school)", "logistic", "mle",
  GLMER(cbind(k, n - k) ~ x + (x | school), family = binomial), list(trials = "n"))
case("glmer nAGQ", "hit ~ x + f + (1 | school)", "logistic", "mle",
  GLMER(hit ~ x + f + (1 | school), family = binomial, nAGQ = 25), arguments = list(quadrature = 25))

# Under other links glmer's determinant has the expected curvature, and so is not Laplace's.
for (link in c("probit", "cloglog")) {
  case(paste("glmmTMB", link), "k ~ x + (1 | school)", link, "mle",
    TMB(cbind(k, n - k) ~ x + (1 | school), family = binomial(link)), list(trials = "n"))
}
case("glmmTMB poisson", "count ~ x + (1 | school) + (1 | rater)", "poisson", "mle",
  TMB(count ~ x + (1 | school) + (1 | rater) + offset(log(time)), family = poisson), list(exposure = "time"))
case("glmmTMB nbinom2", "burst ~ x + (x | school)", "negative_binomial", "mle",
  TMB(burst ~ x + (x | school) + offset(log(time)), family = nbinom2), list(exposure = "time"))
case("glmmTMB gamma", "cost ~ x + (1 | school) + (1 | rater)", "gamma", "mle",
  TMB(cost ~ x + (1 | school) + (1 | rater), family = Gamma("log")))
case("glmmTMB student", "wild ~ x + (1 | school)", "student", "mle",
  TMB(wild ~ x + (1 | school), family = t_family))
case("glmmTMB beta", "I(cost / (1 + cost)) ~ x + (1 | school)", "beta", "mle",
  TMB(I(cost / (1 + cost)) ~ x + (1 | school), family = beta_family))
case("glmmTMB betabinomial", "k ~ x + (1 | rater)", "beta_binomial", "mle",
  TMB(cbind(k, n - k) ~ x + (1 | rater), family = betabinomial), list(trials = "n"))
case("glmmTMB hurdle", "burst ~ x + (1 | school)", "negative_binomial", "mle",
  TMB(burst ~ x + (1 | school), ziformula = ~1, family = truncated_nbinom2), list(zeros = "hurdle"))
case("clmm crossed", "rating ~ x + f + (1 | school) + (1 | rater)", "ordinal", "mle",
  CLMM(factor(rating) ~ x + f + (1 | school) + (1 | rater)))
case("clmm nAGQ", "rating ~ x + (1 | school)", "ordinal", "mle",
  CLMM(factor(rating) ~ x + (1 | school), nAGQ = 15), arguments = list(quadrature = 15))

use(file.path(folder, "crossed.csv"))
both_ways("large crossed", "score ~ x + (1 | person) + (1 | item)")
both_ways("large crossed slopes", "score ~ x + (x | person) + (x | item)")
case("glmer large crossed", "hit ~ x + (1 | person) + (1 | item)", "logistic", "mle",
  GLMER(hit ~ x + (1 | person) + (1 | item), family = binomial))

use("data/lung.csv")
for (family in c("weibull", "lognormal")) {
  case(paste("survreg", family), "days ~ age + sex + ecog", family, "irls",
    survreg(Surv(days, died) ~ age + sex + ecog, d, dist = family, rel.tolerance = 1e-13), list(observed = "died"))
}

use("data/penguins.csv")
case("penguins lm", "body_mass_g ~ flipper_length_mm + species * sex", "linear", "ols",
  lm(body_mass_g ~ flipper_length_mm + species * sex, d))
case("penguins gamma", "body_mass_g ~ species + sex", "gamma", "irls", GLM(body_mass_g ~ species + sex, Gamma("log")))
case("penguins multinom", "species ~ bill_depth_mm + sex", "multinomial", "irls",
  MULTINOM(species ~ bill_depth_mm + sex))

use("data/breast_cancer.csv")
case("breast cancer", "malignant ~ radius + texture + smoothness", "logistic", "irls",
  GLM(malignant ~ radius + texture + smoothness, binomial))

use("data/doctor_visits.csv")
case("doctor visits", "visits ~ coinsurance + age + sex + health", "negative_binomial", "irls",
  glm.nb(visits ~ coinsurance + age + sex + health + offset(log(years)), d, control = glm.control(1e-11, 200)),
  list(exposure = "years"))

use("data/smokers.csv")
case("smokers cloglog", "died ~ exercise + age + sex + cigarettes", "cloglog", "irls",
  GLM(died ~ exercise + age + sex + cigarettes, binomial("cloglog")))
effort <- c("little", "moderate", "much")
case("smokers polr", "exercise ~ age + sex", "ordinal", "irls",
  POLR(factor(exercise, effort) ~ age + sex), list(levels = effort))

use("data/homicides.csv")
case("homicides clustered", "log(homicide) ~ law + poverty", "linear", "ols",
  with_cov(lm(log(homicide) ~ law + poverty, d), vcovCL, d["state"], "HC1"), arguments = list(cluster = "state"))
both_ways("homicides", "log(homicide) ~ law + poverty + (1 | state) + (1 | year)")

use("data/vouchers.csv")
case("vouchers", "collected ~ arm + distance", "logistic", "irls",
  GLM(cbind(collected, people - collected) ~ arm + distance, binomial), list(trials = "people"))

use("data/villages.csv")
case("villages", "collected ~ arm + (1 | village)", "logistic", "mle",
  GLMER(cbind(collected, people - collected) ~ arm + (1 | village), family = binomial), list(trials = "people"))

# One line for each model, so that a change is easy to find.
json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(11))
lines <- sprintf("%s: %s", sapply(names(answers), json), sapply(answers, json))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), file.path(folder, "answers.json"))
cat(R.version.string, paste(packages, sapply(packages, packageDescription, fields = "Version")), sep = "\n")

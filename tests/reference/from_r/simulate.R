# Write the two simulated tables. Run from the root of the repository.
set.seed(1)
folder <- "tests/reference/from_r"
labels <- function(prefix, count, n) paste0(prefix, sample(c(1:count, sample(count, n - count, TRUE))))
effect <- function(levels, sd) rnorm(length(unique(levels)), 0, sd)[factor(levels)]

# A response of each family. Classes are nested in schools, and raters cross both.
n <- 480
pupils <- data.frame(
  x = round(rnorm(n, 0.3), 2), f = sample(c("a", "b", "c"), n, TRUE),
  school = labels("s", 24, n), class = labels("c", 3, n), rater = labels("r", 15, n),
  off = round(rnorm(n, 0, 0.3), 1), time = round(runif(n, 0.5, 3), 1),
  w = round(runif(n, 0.5, 4), 1), copies = sample(3, n, TRUE), n = sample(6, n, TRUE)
)
eta <- with(pupils, -0.2 + 0.4 * (f == "b") + off + effect(school, 0.7) + effect(rater, 0.5) +
  effect(paste(school, class), 0.4) + x * (0.5 + effect(school, 0.35) + effect(rater, 0.3)))
pupils <- transform(pupils,
  score = round(eta + rnorm(n) / sqrt(w), 2), wild = round(eta + rt(n, 3), 2),
  hit = rbinom(n, 1, plogis(eta)), k = rbinom(n, pupils$n, plogis(eta)),
  count = rpois(n, time * exp(eta)), burst = rnbinom(n, 1.5, mu = time * exp(eta)),
  cost = signif(rgamma(n, 3, 3 / exp(eta)), 3), rating = findInterval(eta + rlogis(n), c(-1, 0.2, 1.3))
)
write.csv(pupils, file.path(folder, "pupils.csv"), row.names = FALSE, quote = FALSE)

# Two large crossed groupings.
n <- 2000
crossed <- data.frame(x = round(rnorm(n), 1), person = labels("", 150, n), item = labels("", 80, n))
eta <- with(crossed, 0.3 + effect(person, 0.8) + effect(item, 0.6) +
  x * (0.5 + effect(person, 0.4) + effect(item, 0.3)))
crossed <- transform(crossed, score = round(eta + rnorm(n), 1), hit = rbinom(n, 1, plogis(eta)))
write.csv(crossed, file.path(folder, "crossed.csv"), row.names = FALSE, quote = FALSE)

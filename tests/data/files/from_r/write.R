# Writes the files in this folder. Run it here, with the packages haven, tibble and bit64.
kinds <- data.frame(
  number = c(1.5, NA, -0.25),
  whole = c(3L, NA, 1L),
  row = 1:3,
  flag = c(TRUE, NA, FALSE),
  town = c("K\u00f6ln", NA, "NA"),
  latin = iconv(c("\u00e9", "b", "c"), "UTF-8", "latin1"),
  dose = factor(c("high", NA, "low"), c("low", "high")),
  grade = ordered(c("b", "a", "b"), c("b", "a")),
  gap = addNA(factor(c("u", NA, "v"))),
  day = as.Date(c("2024-05-01", NA, "9999-12-31")),
  moment = as.POSIXct(c("2024-05-01 12:30:00", NA, "1960-01-01 00:00:00"), tz = "Asia/Tokyo"),
  wait = as.difftime(c(30, NA, -1.5), units = "hours"),
  id = bit64::as.integer64(c("9007199254740993", NA, "9007199254740992")),
  scaled = scale(c(1, 2, 3)),
  sorted = sort(c(3, 1, 2))
)
# R keeps these as numbers until they are printed.
kinds$code <- as.character(c(100000L, NA, 7L))
kinds$share <- as.character(c(0.1 + 0.2, NA, 1e5))
kinds$answer <- haven::labelled_spss(c(2, 9, 1), c(no = 1, yes = 2, refused = 9), na_values = 9)
saveRDS(tibble::as_tibble(kinds), "kinds.rds")

first <- data.frame(x = c(1, 2), x = c(3, 4), row.names = c("a", "b"), check.names = FALSE)
first$both <- matrix(1:4, 2)
second <- data.frame(y = c(5, 6))
helper <- function(x) x + 1
save(first, second, helper, file = "workspace.RData", compress = "xz")

saveRDS(1:3, "vector.rds")
saveRDS(data.frame(town = rawToChar(as.raw(c(0xa3, 0xf3, 0x64, 0x9f)))), "cp1250.rds", version = 2)

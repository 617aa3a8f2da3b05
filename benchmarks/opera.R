# Times opera's C++ path. Arguments: a file of doubles (outcomes, then forecasts), series, rounds, experts,
# the model, and its rate or NA. Prints the least time in seconds.
suppressMessages(library(opera))
options(opera_use_cpp = TRUE)
given <- commandArgs(trailingOnly = TRUE)
size <- as.integer(given[2:4])
file <- file(given[1], "rb")
y <- matrix(readBin(file, "double", size[1] * size[2]), size[2])
x <- lapply(seq_len(size[1]), function(s) {
  matrix(readBin(file, "double", size[2] * size[3]), size[2], byrow = TRUE)
})
close(file)
parameters <- if (given[6] == "NA") list() else list(eta = as.numeric(given[6]))
once <- function() {
  system.time(for (s in seq_len(size[1])) {
    mixture(y[, s], x[[s]], given[5], loss.gradient = given[5] != "EWA", parameters = parameters, quiet = TRUE)
  })[["elapsed"]]
}
cat(min(replicate(3, once())))

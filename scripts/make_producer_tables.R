# Writes tests/producers/tables/fable.csv with fable. Run it from the project's root.
library(fable)
library(tsibble)

history <- read.csv("tests/producers/tables/history.csv") |>
  dplyr::transmute(Region = unique_id, Month = yearmonth(as.Date(ds)), Sales = y) |>
  as_tsibble(key = Region, index = Month)
table <- history |>
  dplyr::filter(Month < max(Month)) |>
  stretch_tsibble(.init = 38, .step = 2) |>
  model(good = RW(Sales ~ drift()), poor = MEAN(Sales)) |>
  forecast(h = 2) |>
  as.data.frame() |>
  dplyr::mutate(Month = format(Month), Sales = format(Sales), .mean = round(.mean, 2))
write.csv(table, "tests/producers/tables/fable.csv", row.names = FALSE)

title: Expected calibration error
metrics: [calibration_error, accuracy]
plots: []
grids:
  - data: &sets [sst2, ag_news_small, banking77]
    model: sentence-transformers/all-MiniLM-L6-v2
  - {data: *sets, model: cnn, seeds: 2}

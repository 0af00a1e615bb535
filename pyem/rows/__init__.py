"""Input, and who maps over its chunks: threads, files or Dask."""

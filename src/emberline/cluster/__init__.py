"""A store in a bucket, with its catalog in PostgreSQL and its heavy work on Dask."""

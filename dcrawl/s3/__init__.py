"""S3, as far as s3fs does not do what a run needs. Only `filesystem` imports the extra's libraries."""

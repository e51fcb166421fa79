"""Getting a request's reply: the download handler, its transports, and the downloader middlewares."""

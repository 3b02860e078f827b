"""The HTTP server: routes, auth and limits."""

"""The local web page: a Starlette application and its static files."""

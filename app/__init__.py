"""The service: sources, stream workers, the API and the command line."""

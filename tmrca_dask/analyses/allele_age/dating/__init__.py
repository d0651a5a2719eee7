"""The dating models. To add one, write NAME.py here with a `MODEL`, and add NAME to `params.ModelName`."""

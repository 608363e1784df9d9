"""Each file here is a group of scenarios, which run.py finds by itself."""

"""One module for each distributed job."""

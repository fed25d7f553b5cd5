"""The implementations of the page fields that `sitestack.config.fields` registers."""

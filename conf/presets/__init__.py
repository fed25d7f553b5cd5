"""The built-in configurations, shipped in the wheel as `sitestack.presets`."""

"""Attribution, drift, label review and population estimates."""

"""Where frames come from: folders, data sets and bags."""

"""Objects over time: identities, fusion across views, and uncertainty."""

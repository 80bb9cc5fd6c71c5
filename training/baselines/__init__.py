"""The networks that the papers compare against. Their weights do not ship."""

"""Maximum likelihood, and the inverses of the mean map and of eta(theta)."""

"""A family as the random part of a generalized linear model."""

"""Online learners, which predict each observation from those before it and pay the log-loss."""

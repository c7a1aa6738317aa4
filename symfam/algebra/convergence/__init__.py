"""Where an integral is finite: growth at the ends, poles inside, and the sets of parameters that result."""

"""What the stages hand on. Each is frozen, and serves scalars and arrays alike."""

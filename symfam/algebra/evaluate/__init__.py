"""Values in ball arithmetic, and derivatives that always have one."""

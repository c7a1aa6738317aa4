"""What the back ends that write Python share: a printer, and the assembly of a module from its sections."""

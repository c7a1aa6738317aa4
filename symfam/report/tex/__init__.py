"""How mathematics and words are set in TeX: notation, printing, and breaking into lines."""

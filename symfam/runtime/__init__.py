"""The numerical methods of generated modules.

The generator pastes each top-level definition that a module needs, verbatim. So these files import only the standard
library, NumPy, SciPy, mpmath (inside functions) and one another, and a top-level name is unique across all of them.
Names start with an underscore, since they are private to the module that they end up in. The exceptions are the
operations that formulas call, such as `log`, and the classes of results.
"""

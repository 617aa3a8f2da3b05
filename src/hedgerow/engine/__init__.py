"""The one loop that plays every rule, and the Python that feeds it."""

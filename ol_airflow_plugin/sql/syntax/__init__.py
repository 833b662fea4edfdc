"""From text to plans: statements are read here, and the queries in them by sqlglot."""

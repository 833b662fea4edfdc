"""From plans to lineage: names are bound to tables, and values traced to their columns."""

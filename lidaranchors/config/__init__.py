"""Config files: the schema, reading and writing, and the frameworks' formats."""

"""What every method is told about the table: its columns, their laws, and which runs failed."""

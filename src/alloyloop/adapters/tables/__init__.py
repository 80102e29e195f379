"""Tables in files: one reader and one writer for CSV, TSV and xlsx."""

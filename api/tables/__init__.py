"""CSV, TSV, Parquet and xlsx files as streams of batches. docs/command-line.md has the rules."""

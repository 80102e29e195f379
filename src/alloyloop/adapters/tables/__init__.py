"""Tables in files: from bytes to rows of results, and back."""

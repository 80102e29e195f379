"""The generated pages of the manual. Each module's `pages()` gives their texts by path in docs/."""

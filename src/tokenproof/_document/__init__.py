"""What a result says, as blocks of plain text, and their renderings for a terminal, Markdown and HTML."""

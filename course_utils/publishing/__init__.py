"""What the ``course`` command does: run, copy, book, link and grade."""

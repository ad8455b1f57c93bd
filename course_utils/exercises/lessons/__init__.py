"""One module of checks for each lesson. They test behaviour, and hold no solutions."""

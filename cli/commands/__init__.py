"""One module for each command. They import heavy libraries only once the input is checked."""

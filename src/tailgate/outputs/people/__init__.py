"""Finding the values of a table of people in outputs, as people write them."""

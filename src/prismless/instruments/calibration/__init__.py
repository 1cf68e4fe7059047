"""Finding or correcting a response from what a lab can measure."""

"""A model as one matrix, for a microcontroller, MATLAB or a spreadsheet."""

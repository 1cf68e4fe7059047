"""How good spectra and instruments are."""

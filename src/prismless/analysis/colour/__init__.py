"""CIE colorimetry and light levels.

colour-science supplies the CIE's tables and the colour temperature. Everything else is a function of a few
weighted sums of a spectrum, and is computed here for whole batches, since each spectrum has many draws.
"""

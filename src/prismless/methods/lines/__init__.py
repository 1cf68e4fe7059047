"""The Bayesian fit of lines on a continuum, behind the method `peaks`."""

"""Files, frames and hub data sets become examples; texts become words with spans."""

"""Numbers that describe a question, from what exists before anyone sits it. NaN is "does not apply"."""

"""backplane.gradcheck: presents a Python function to the C++ checker as an operator."""

"""What NumPy, PyTorch and JAX share in order to run registered operators."""

"""The networks, and the functions that prepare and read their tensors."""

"""A module per task: the oracle and the distance inside jit, and demonstration strategies on the host."""

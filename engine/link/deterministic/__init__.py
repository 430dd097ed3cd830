"""The engines that draw nothing, for two sets and a frozen judge: quadrature and Laplace."""

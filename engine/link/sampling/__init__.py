"""The engines that sample the exact posterior: `hmc`, and `mcmc` to audit it."""

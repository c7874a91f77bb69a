"""The audit: a loop over the checks, and its comparison with an earlier one."""

"""Built-in workloads, written exactly as a user writes one."""

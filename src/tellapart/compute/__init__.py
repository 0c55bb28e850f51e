"""Where the work runs: devices, precision, seeds, several processes, and Ctrl-C."""

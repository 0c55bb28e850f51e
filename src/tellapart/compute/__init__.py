"""Where the work runs: devices, precision, several processes, and Ctrl-C."""

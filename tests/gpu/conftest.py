collect_ignore = ["cases"]  # they install a device, which cannot be taken out of a process again

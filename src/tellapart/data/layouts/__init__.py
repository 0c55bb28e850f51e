"""One reader a layout. Each turns its layout into entries, for references and results alike."""

"""From a folder of images to captions that tell them apart. See docs/captioning.md."""

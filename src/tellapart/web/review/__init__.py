"""The page on which a folder's owner approves and corrects its captions."""

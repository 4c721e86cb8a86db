"""The files that staff upload for a gift: how they are checked, stored and found."""

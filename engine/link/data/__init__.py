"""What a scale or a link is given, checked and put in order."""

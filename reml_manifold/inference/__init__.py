"""What a fitted model says, and how sure it is: of its own parts, and of each subject."""

"""The state folder: what is written when, and how a start takes it up."""

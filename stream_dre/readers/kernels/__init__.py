"""The one part of reading that is compiled."""

"""The context localizer (Blaschko and Lampert, 2009)."""

"""What every layer speaks: profiles as columns, labels, selectors, times and errors."""

"""Any table that users bring, as columns of numbers or labels, in memory or in parts."""

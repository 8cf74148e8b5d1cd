"""The group SE(2), the equation's parameters, the grid, stored results and errors."""

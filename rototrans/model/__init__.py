"""The mathematics: the group SE(2), the operator, its sources and the grid."""

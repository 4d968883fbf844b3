"""Names what is wrong with labels, sweeps and a network's grid."""

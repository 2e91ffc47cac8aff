//! Read and write SystemML and SystemDS matrices and Matrix Market, and compute cumulative aggregates.

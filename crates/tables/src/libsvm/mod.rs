//! LIBSVM.

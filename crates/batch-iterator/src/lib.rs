//! Encode tables and deal them out as shuffled, resumable training batches.

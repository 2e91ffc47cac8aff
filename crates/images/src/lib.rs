//! Decode, crop and resize JPEG, PNG and WebP pictures into training batches.

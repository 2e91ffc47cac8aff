//! Read and write the containers that data sets ship in: WebDataset, ArrayRecord, TFDS, MDS and others.

//! Read and write RecordIO files and SageMaker protobuf Records.

//! The schema that Spark looks for in a footer, without which it reads a vector as a struct.

use feedline_columns::arrow_60::arrow_schema::{DataType, Fields, Schema};
use feedline_columns::arrow_60::spark_vector_type;
use parquet::file::metadata::KeyValue;
use serde_json::{Value, json};

/// The footer's entry, if there is a vector.
pub(super) fn footer_entry(schema: &Schema) -> Option<KeyValue> {
    let vector = spark_vector_type();
    schema.fields().iter().any(|field| *field.data_type() == vector).then(|| {
        let key = "org.apache.spark.sql.parquet.row.metadata";
        KeyValue::new(key.into(), struct_type(schema.fields()).to_string())
    })
}

fn struct_type(fields: &Fields) -> Value {
    let fields = fields.iter().map(|field| {
        let (name, nullable) = (field.name(), field.is_nullable());
        json!({"metadata": {}, "name": name, "nullable": nullable, "type": sql_type(field.data_type())})
    });
    json!({"fields": Vec::from_iter(fields), "type": "struct"})
}

fn sql_type(arrow: &DataType) -> Value {
    use DataType::*;
    match arrow {
        Struct(fields) if *arrow == spark_vector_type() => json!({
            "class": "org.apache.spark.ml.linalg.VectorUDT",
            "pyClass": "pyspark.ml.linalg.VectorUDT",
            "sqlType": struct_type(fields),
            "type": "udt",
        }),
        Struct(fields) => struct_type(fields),
        List(element) | LargeList(element) | FixedSizeList(element, _) => json!({
            "containsNull": element.is_nullable(),
            "elementType": sql_type(element.data_type()),
            "type": "array",
        }),
        Boolean => "boolean".into(),
        Int8 => "byte".into(),
        Int16 | UInt8 => "short".into(),
        Int32 | UInt16 => "integer".into(),
        Int64 | UInt32 => "long".into(),
        UInt64 => "decimal(20,0)".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        LargeUtf8 => "string".into(),
        _ => "binary".into(),
    }
}

//! Arrow's many layouts and types, as columns.

use feedline_columns::arrow_60::arrow_buffer::i256;
use feedline_columns::arrow_60::arrow_schema::IntervalUnit;
use feedline_columns::{DataType, Flattening, Inference, Source};

use super::*;

fn ints<const N: usize>(values: [i32; N]) -> Int32Array {
    values.to_vec().into()
}

#[test]
fn every_form_of_string_is_text() {
    let words = vec![Some("cut"), Some("a"), None, Some("longer than twelve bytes"), Some("a")];
    let runs: RunArray<Int16Type> = words.iter().copied().collect();
    let null_value =
        DictionaryArray::new(ints([0, 1, 2, 3, 1]), Arc::new(StringArray::from(words.clone())));
    let forms: [ArrayRef; 6] = [
        Arc::new(StringArray::from(words.clone())),
        Arc::new(LargeStringArray::from(words.clone())),
        Arc::new(StringViewArray::from(words.clone())),
        Arc::new(words.iter().copied().collect::<DictionaryArray<UInt8Type>>()),
        Arc::new(null_value),
        Arc::new(runs),
    ];
    let expected = with_null(Column::scalars(text(["a", "", "longer than twelve bytes", "a"])), 1);
    for array in forms {
        assert_eq!(import(array.slice(1, 4)).unwrap(), expected, "{}", array.data_type());
    }
    let no_values: DictionaryArray<Int8Type> = [None::<&str>].into_iter().collect();
    assert_eq!(import(no_values).unwrap(), with_null(Column::scalars(text([""])), 0));
}

#[test]
fn every_form_of_list_is_ragged() {
    let (element, values) = (field("item", ArrowType::Int32), Arc::new(ints([9, 1, 2, 8, 3])));
    let valid = || nulls([1, 1, 0, 1]);
    let (starts, sizes) = (vec![0, 1, 0, 4], vec![5, 2, 3, 1]);
    let large = OffsetBuffer::from_lengths([1, 2, 1, 1]);
    let plain = lists(values.as_ref().clone(), [0, 1, 3, 4, 5], valid());
    let forms: [ArrayRef; 4] = [
        Arc::new(DictionaryArray::new(ints([0, 1, 2, 3]), Arc::new(plain.clone()))),
        Arc::new(plain),
        Arc::new(LargeListArray::new(element.clone(), large, values.clone(), valid())),
        Arc::new(ListViewArray::new(element, starts.into(), sizes.into(), values, valid())),
    ];
    let expected = with_null(Column::ragged(vec![1, 2, 3], vec![0, 2, 2, 3]).unwrap(), 1);
    for array in forms {
        assert_eq!(import(array.slice(1, 3)).unwrap(), expected, "{}", array.data_type());
    }
}

#[test]
fn nested_lists_of_one_shape_are_dense() {
    let expected = Column::dense(vec![1, 2, 3, 4, 5, 6], 1, &[3, 2]).unwrap();
    let pairs = fixed(ints([1, 2, 3, 4, 5, 6]), 2, None);
    assert_eq!(import(fixed(pairs.clone(), 3, None)).unwrap(), expected);
    assert_eq!(import(lists(pairs.clone(), [0, 3], None)).unwrap(), expected);
    assert_eq!(import(lists(pairs, [0, 1, 3], None)).unwrap().offsets().len(), 2);
}

/// As a flat format gets it.
fn flat(array: impl Array + 'static) -> Result<Batch> {
    let (batch, context) = (batch(import(array)?), Context::new());
    Flattening::new(batch.schema(), |_| false, &context)?.apply(&batch)
}

#[test]
fn a_null_inside_a_list_stays_there() {
    let holed = || Int32Array::from(vec![Some(1), Some(2), Some(3), None]);
    let null_list = lists(ints([1, 2]), [0, 1, 2, 2], nulls([1, 1, 0]));
    let forms: [ArrayRef; 4] = [
        Arc::new(lists(holed(), [0, 2, 2, 4], None)),
        Arc::new(fixed(holed(), 2, nulls([0, 1]))),
        Arc::new(lists(null_list, [0, 1, 3], None)),
        Arc::new(fixed(fixed(ints([1, 2, 3, 4]), 1, nulls([1, 1, 1, 0])), 2, None)),
    ];
    for array in forms {
        let column = import(array.clone()).unwrap();
        assert_eq!(&export_as(&column, array.data_type().clone()).unwrap(), &array);
        assert_fails(flat(array.clone()), ErrorKind::Value, Some(array.len() as u64 - 1));
    }

    for hidden in
        [import(fixed(holed(), 2, nulls([1, 0]))), import(lists(holed(), [0, 2, 4], nulls([1, 0])))]
    {
        let hidden = hidden.unwrap();
        assert_eq!(hidden.slice(0..1), Column::dense(vec![1, 2], 1, &[2]).unwrap());
        assert_eq!(hidden.first_null(), Some(1));
    }
}

#[test]
fn structs_pass_their_nulls_down() {
    let wrap = |name, array: ArrayRef, nulls| {
        StructArray::new(vec![field(name, array.data_type().clone())].into(), vec![array], nulls)
    };
    let inner = wrap("b", Arc::new(ints([1, 2, 3, 4])), nulls([1, 1, 0, 1]));
    let outer = wrap("a", Arc::new(inner), nulls([1, 0, 1, 1])).slice(1, 3);
    let found = flat(outer.clone()).unwrap();
    let expected = Column::scalars(vec![2, 3, 4]).with_validity(Validity::from_nulls(3, [0, 1]));
    assert_eq!(found, Batch::from_columns([("x.a.b", expected)]).unwrap());
    assert_eq!(export(&import(outer.clone()).unwrap()).as_ref(), &outer);
}

#[test]
fn flat_decimals_are_rounded_once_and_integers_never() {
    let digits = vec![1, -123_456_789_012_345_678_901_234_567_890];
    let long = Decimal128Array::from(digits.clone()).with_precision_and_scale(38, 18).unwrap();
    assert_eq!(
        flat(long).unwrap(),
        batch(Column::scalars(vec![1e-18, -123_456_789_012.345_67f64]))
    );
    let hundreds = Decimal256Array::from(vec![i256::from(7)]).with_precision_and_scale(50, -2);
    assert_eq!(flat(hundreds.unwrap()).unwrap(), batch(Column::scalars(vec![700.0f64])));
    let ids = Decimal128Array::from(vec![900_719_925_474_099_250, 900_719_925_474_099_300]);
    assert_fails(flat(ids.with_precision_and_scale(38, 2).unwrap()), ErrorKind::Value, Some(1));
    let whole = Decimal128Array::from(digits).with_precision_and_scale(38, 0).unwrap();
    assert_fails(flat(whole), ErrorKind::Value, Some(1));
}

#[test]
fn times_and_decimals_keep_their_type() {
    let cases: [(ArrayRef, _); 8] = [
        (
            Arc::new(Decimal32Array::from(vec![-110]).with_precision_and_scale(5, 2).unwrap()),
            "-1.10",
        ),
        (Arc::new(Decimal256Array::from(vec![i256::from(-1)])), "-0.0000000001"),
        (Arc::new(TimestampSecondArray::from(vec![i64::MAX])), "+292277026596-12-04T15:30:07"),
        (Arc::new(Date64Array::from(vec![86_400_000])), "1970-01-02"),
        (Arc::new(Time32SecondArray::from(vec![3661])), "01:01:01"),
        (Arc::new(Time64NanosecondArray::from(vec![1])), "00:00:00.000000001"),
        (Arc::new(TimestampNanosecondArray::from(vec![-1])), "1969-12-31T23:59:59.999999999"),
        (
            Arc::new(TimestampSecondArray::from(vec![0]).with_timezone("+02:00")),
            "1970-01-01T00:00:00Z",
        ),
    ];
    for (array, expected) in cases {
        let column = import(array.clone()).unwrap();
        assert_eq!(column.cast(DataType::Text).unwrap(), Column::scalars(text([expected])));
        assert_eq!(&export_as(&column, array.data_type().clone()).unwrap(), &array);
    }
    assert_fails(import(Date64Array::from(vec![0, 1])), ErrorKind::Value, Some(1));
}

#[test]
fn an_unsupported_column_can_be_left_out() {
    let interval = field("x", ArrowType::Interval(IntervalUnit::DayTime));
    let mut finder = SchemaFinder::new(&Context::new());
    finder.add_schema(&ArrowSchema::new([interval, field("y", ArrowType::Int8)]));
    assert!(finder.schema().unwrap_err().hint().unwrap().contains("`columns=`"));
    assert_fails(finder.schema(), ErrorKind::Unsupported, None);
    finder.select(["Y"]).unwrap();
    assert_eq!(finder.schema().unwrap().len(), 1);
}

#[test]
fn a_stream_reports_a_later_length_or_reads_ahead() {
    let open = |inference| {
        let parts = [lists(ints([1, 2]), [0, 1, 2], None), lists(ints([3, 4, 5]), [0, 1, 3], None)];
        let parts = parts.map(record_batch);
        let reader = RecordBatchIterator::new(parts.clone().map(Ok), parts[0].schema());
        ArrowSource::new(reader, inference, &Context::new()).unwrap()
    };
    assert_fails(
        open(Inference::Sample).read_all(&Context::new()),
        ErrorKind::SchemaChanged,
        Some(3),
    );
    let (source, context) = (open(Inference::All), Context::new());
    let expected = Column::ragged(vec![1, 2, 3, 4, 5], vec![0, 1, 2, 3, 5]).unwrap();
    assert_eq!(source.read_all(&context).unwrap(), batch(expected));
    assert_eq!((source.known_rows(), source.count_rows(&context).unwrap()), (Some(4), 4));
    let stream = open(Inference::Sample);
    assert!(stream.batches(&context).is_ok());
    assert_eq!(stream.batches(&context).unwrap_err().kind(), ErrorKind::Usage);
}

//! Variants as a table.

use feedline_io::{Span, Split};
use feedline_variant_merge::columns::{
    Batch, BatchBuilder, Column, Cut, Inference, Source, Validity,
};
use feedline_variant_merge::{
    ErrorKind, InputSet, MergeOptions, Result, VariantReadOptions, VariantSource,
};

use crate::damage::damaged;
use crate::support::*;

fn read(inputs: impl Into<InputSet>, options: &VariantReadOptions) -> Result<Batch> {
    VariantSource::open(inputs, options, &context())?.read_all(&context())
}

#[test]
fn each_kind_of_field_has_its_column() {
    let options = VariantReadOptions::new();
    let table = read(inputs(vector("bcf/lines.vcf")), &options).unwrap();
    assert_eq!(read(inputs(vector("bcf/bcftools.bcf")), &options).unwrap(), table);
    let column = |name| table.column(name).unwrap().clone();
    let nulls = |count, nulls: &[usize]| Validity::from_nulls(count, nulls.iter().copied());
    assert_eq!(column("end"), Column::scalars(vec![1i64, 36, 700_000, 400_000, 7]));
    assert_eq!(
        column("qual"),
        Column::scalars(vec![29.5, 0.0, 0.0, 3.0, 0.0]).with_validity(nulls(5, &[1, 4]))
    );
    assert_eq!(column("info.DB"), Column::scalars(vec![true, false, false, false, false]));
    assert_eq!(column("alt").offsets()[0][..], [0, 1, 3, 4, 4, 5]);
    let frequencies = Column::scalars(vec![0.25, 1e-7, 0.0]).with_validity(nulls(3, &[2]));
    let frequencies = frequencies.nest(vec![0, 1, 3, 3, 3, 3]).unwrap();
    assert_eq!(column("info.AF"), frequencies.with_validity(nulls(5, &[2, 3, 4])));

    let alleles: [[i8; 6]; 5] = [
        [0, 1, -2, 1, 1, -2],
        [2, -2, -2, -1, -1, -2],
        [0, 1, 1, -1, 0, -2],
        [-1; 6],
        [-1, -2, -2, 0, -2, -2],
    ];
    assert_eq!(column("format.GT"), Column::dense(alleles.concat(), 5, &[2, 3]).unwrap());
    let phased = Vec::from_iter((0..10).map(|call| call == 0 || call == 5));
    assert_eq!(column("format.phased"), Column::dense(phased, 5, &[2]).unwrap());
    let depths = Column::dense(vec![127, 0, 0, 0, 0, 0, -32_761, 5, 0, 0], 5, &[2]).unwrap();
    assert_eq!(
        column("format.DP"),
        depths.with_item_validity(0, nulls(10, &[1])).with_validity(nulls(5, &[1, 2, 4]))
    );
    let depths = Column::scalars(vec![1, 2, 128, 0, 3, 40_000]).with_validity(nulls(6, &[3]));
    let depths = depths.nest(vec![0, 2, 2, 5, 6]).unwrap().with_validity(nulls(4, &[1]));
    assert_eq!(
        column("format.AD"),
        depths.nest(vec![0, 2, 4, 4, 4, 4]).unwrap().with_validity(nulls(5, &[2, 3, 4]))
    );

    let some =
        read(inputs(vector("bcf/lines.vcf")), &options.columns(["format.FT", "dosage"])).unwrap();
    assert_eq!(
        (some.columns().len(), some.column("format.FT").unwrap()),
        (2, &column("format.FT"))
    );
    let dosages = format!("{:?}", some.column("dosage").unwrap().values());
    assert!(dosages.contains("[1.0, 2.0, 1.0, NaN, 2.0, NaN, NaN, NaN, NaN, 0.0]"), "{dosages}");
}

#[test]
fn records_give_the_table_of_their_vcf() {
    let case = vector("merge/multi-sample");
    let options = MergeOptions::new().header(header(case.join("header.vcf")));
    let records =
        merged(inputs(case.join("v@3.tfrecord.gz")).to_vec(), "o.tfrecord", &options).unwrap();
    let options = VariantReadOptions::new().columns([
        "pos",
        "alt",
        "qual",
        "format.GT",
        "format.PL",
        "format.PS",
    ]);
    let (ours, theirs) =
        (read(memory("in", records), &options), read(inputs(case.join("expected.vcf")), &options));
    assert_eq!(ours.unwrap(), theirs.unwrap());
}

fn many_lines() -> String {
    String::from_iter((1..26_000).map(|position| format!("c {position} . A C . . X=1 GT 0/1\n")))
}

#[test]
fn later_lines_never_lose_a_value_to_the_first_schema() {
    let options = VariantReadOptions::new();
    for (late, column, expected) in [
        ("X=1.5 GT 0", "info.X", "float64"),
        ("X=1,2 GT 0", "info.X", "list of int32"),
        ("Y GT 0", "info.Y", "bool"),
        (". GT:Z 0:a", "format.Z", "text[1]"),
        (". GT 0/1/200", "format.GT", "int32[1, 3]"),
    ] {
        let input = memory("in", vcf("", "S", &format!("{}c 9 . A C . . {late}\n", many_lines())));
        assert_eq!(read(input.clone(), &options).unwrap_err().kind(), ErrorKind::SchemaChanged);
        let source =
            VariantSource::open(input, &options.clone().inference(Inference::All), &context())
                .unwrap();
        assert_eq!(source.schema()[source.schema().find(column).unwrap()].describe(), expected);
    }
}

#[test]
fn any_cuts_give_each_row_once() {
    let (text, context) = (vcf("##contig=<ID=c>\n", "S", &many_lines()), context());
    let bgzf = merged([memory("in", text.clone())], "o.vcf.gz", &MergeOptions::new()).unwrap();
    for stored in [text.into_bytes(), bgzf] {
        let (size, input) = (stored.len() as u64, memory("in", stored));
        let source = VariantSource::open(
            input.clone(),
            &VariantReadOptions::new().columns(["pos"]),
            &context,
        )
        .unwrap();
        let Cut::Bytes(can_cut) = source.extents(&context).unwrap()[0].cut else {
            panic!("it cannot be cut")
        };
        assert!(can_cut(&input, &context).unwrap());
        let mut rows = BatchBuilder::new(source.schema());
        for cuts in [0, 9, 30, size / 3, size / 3 + 1, size / 2, size - 20, size].windows(2) {
            let split = Split::from(vec![Span::rough(0, cuts[0]..cuts[1])]);
            source
                .scan(&split, &context)
                .unwrap()
                .for_each(|task| rows.push(&task.unwrap().run().unwrap()).unwrap());
        }
        assert!(
            rows.finish().unwrap().columns() == [Column::scalars(Vec::from_iter(1..26_000i64))]
        );
    }
}

#[test]
fn damaged_text_is_a_table_or_an_error() {
    for bytes in damaged(&inflated(vector("bcf/lines.vcf"))).step_by(3) {
        if let Err(error) = read(memory("in.vcf", bytes), &VariantReadOptions::new()) {
            assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
        }
    }
}

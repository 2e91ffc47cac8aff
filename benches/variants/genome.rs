//! `genome FOLDER SCALE`: makes up what a run of DeepVariant leaves for its postprocessing.
//!
//! At scale 1 that is a human genome: 3,000 million bases, about 8 million sites and 60 million
//! reference blocks. Regions of 1 kb go to 32 shards in turn, as `make_examples` deals them.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use feedline_io::{Compression, Context, Output, Pipeline, Result, ShardSpec};
use feedline_tfrecord::Writer;
use feedline_variant_merge::{CallVariantsOutput, Info, Value, Variant, VariantCall};

const CONTIGS: u64 = 20;
const CONTIG_BASES: f64 = 150e6;
const REGION: u64 = 1000;
const SHARDS: u64 = 32;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, count: u64) -> u64 {
        self.next() % count
    }

    fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A length of this mean, from 1 up.
    fn length(&mut self, mean: f64) -> u64 {
        1 + (-(mean - 0.5) * (1.0 - self.fraction()).ln()) as u64
    }
}

/// The base at a place of the reference, or with a `shift` another one.
fn base(contig: u64, position: u64, shift: u64) -> char {
    let word = Random(contig << 32 | position >> 5).next();
    char::from(b"ACGT"[((word >> (position % 32 * 2)).wrapping_add(shift) % 4) as usize])
}

fn write_reference(folder: &Path, length: u64) -> Result<()> {
    let (mut fasta, mut fai, mut offset) =
        (BufWriter::new(File::create(folder.join("ref.fa"))?), String::new(), 0);
    for contig in 1..=CONTIGS {
        let title = format!(">chr{contig}\n");
        fasta.write_all(title.as_bytes())?;
        fai += &format!("chr{contig}\t{length}\t{}\t100\t101\n", offset + title.len() as u64);
        offset += title.len() as u64 + length / 100 * 101;
        for start in (0..length).step_by(100) {
            writeln!(
                fasta,
                "{}",
                String::from_iter((start..start + 100).map(|at| base(contig, at, 0)))
            )?;
        }
    }
    fasta.flush()?;
    Ok(fs::write(folder.join("ref.fa.fai"), fai)?)
}

fn variant(contig: u64, start: u64, end: u64, call: VariantCall) -> Variant {
    let mut variant = Variant::default();
    (variant.reference_name, variant.start, variant.end) =
        (format!("chr{contig}"), start as i64, end as i64);
    variant.calls.push(call);
    variant
}

fn call<const N: usize>(genotype: i32, fields: [(&str, Vec<Value>); N]) -> VariantCall {
    let mut call = VariantCall::default();
    (call.call_set_name, call.genotype) = ("HG003".into(), vec![genotype; 2]);
    call.info = Info::from(fields.map(|(name, values)| (name.into(), values)));
    call
}

fn block(random: &mut Random, contig: u64, start: u64, end: u64, depth: u64) -> Variant {
    let (reads, errors) =
        (depth as f64, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 2.0][random.below(7) as usize]);
    let one_alt = f64::min(-0.1, -0.300_595_48 * reads + 2.7 * errors);
    let two_alts = f64::min(-0.2, -2.999_565_5 * reads + 6.0 * errors);
    let quality = vec![Value::Int((-10.0 * one_alt).min(50.0) as i32)];
    let mut call = call(0, [("GQ", quality), ("MIN_DP", vec![Value::Int(depth as i32)])]);
    call.genotype_likelihood =
        vec![-10f64.powf(one_alt) / std::f64::consts::LN_10, one_alt, two_alts];
    let mut block = variant(contig, start, end, call);
    (block.reference_bases, block.alternate_bases) =
        (base(contig, start, 0).into(), vec!["<*>".into()]);
    block
}

/// One site in eight is a deletion, and one in twenty has two ALTs and so three predictions.
fn predictions(random: &mut Random, contig: u64, start: u64) -> Vec<CallVariantsOutput> {
    let length = if random.below(8) == 0 { 2 + random.below(19) } else { 1 };
    let (alternates, depth) = (if random.below(20) == 0 { 2 } else { 1 }, 5 + random.below(60));
    let reads = Vec::from_iter((0..alternates).map(|_| 1 + random.below(depth / alternates)));
    let counts = [depth - reads.iter().sum::<u64>()].into_iter().chain(reads.clone());
    let fields = [
        ("AD", counts.map(|count| Value::Int(count as i32)).collect()),
        ("DP", vec![Value::Int(depth as i32)]),
        ("VAF", reads.iter().map(|&count| Value::Number(count as f64 / depth as f64)).collect()),
    ];
    let mut site = variant(contig, start, start + length, call(-1, fields));
    site.reference_bases = (start..start + length).map(|at| base(contig, at, 0)).collect();
    let allele = |number| base(contig, start, number - u64::from(length > 1)).to_string();
    site.alternate_bases = (1..=alternates).map(allele).collect();
    let lists: &[&[i32]] = if alternates == 1 { &[&[0]] } else { &[&[0], &[1], &[0, 1]] };
    let predict = |list: &&[i32]| {
        let [first, second] = [(); 2].map(|()| 0.4 * 10f64.powf(-6.0 * random.fraction()));
        let mut prediction = CallVariantsOutput::default();
        prediction.genotype_probabilities = vec![first, second, 1.0 - first - second];
        prediction.genotype_probabilities.rotate_left(random.below(3) as usize);
        (prediction.variant, prediction.alt_allele_indices) = (site.clone(), list.to_vec());
        prediction
    };
    lists.iter().map(predict).collect()
}

/// Gives the numbers of sites and of blocks.
fn write_shard(folder: &Path, shard: u64, length: u64, context: &Context) -> Result<[u64; 2]> {
    let create = |name: String| {
        let path = ShardSpec::parse(folder.join(name)).expect("it names shards").path(shard);
        Output::create(path, context)?.compressed(Compression::Gzip, Some(2)).map(Writer::new)
    };
    let mut sites = create(format!("call_variants_output@{SHARDS}.tfrecord.gz"))?;
    let mut blocks = create(format!("gvcf.tfrecord@{SHARDS}.gz"))?;
    let (mut random, mut payload, mut counts) = (Random(shard), Vec::new(), [0, 0]);
    let regions =
        (1..=CONTIGS).flat_map(|contig| (0..length / REGION).map(move |it| (contig, it * REGION)));
    for (contig, first) in regions.skip(shard as usize).step_by(SHARDS as usize) {
        let mut start = first + random.length(365.0) - 1;
        while start < first + REGION - 20 {
            for prediction in predictions(&mut random, contig, start) {
                payload.clear();
                prediction.encode(&mut payload);
                sites.write(&payload)?;
            }
            (start, counts[0]) = (start + random.length(365.0), counts[0] + 1);
        }
        let (mut start, mut depth) = (first, 8 + random.below(32));
        while start < first + REGION {
            let length = if random.below(20) < 9 { 1 } else { random.length(100.0) };
            let end = (start + length).min(first + REGION);
            depth = (depth + random.below(5)).max(3) - 2;
            payload.clear();
            block(&mut random, contig, start, end, depth).encode(&mut payload);
            blocks.write(&payload)?;
            (start, counts[1]) = (end, counts[1] + 1);
        }
    }
    sites.into_inner()?.finish()?;
    blocks.into_inner()?.finish().map(|()| counts)
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [folder, scale] = &arguments[..] else { panic!("usage: genome FOLDER SCALE") };
    let bases = CONTIG_BASES * scale.parse::<f64>().expect("the scale is a number");
    let (folder, length) =
        (Path::new(folder), (bases as u64).max(REGION * SHARDS).next_multiple_of(REGION));
    let (context, mut totals) = (Context::new().with_sync(false), [0, 0]);
    fs::create_dir_all(folder)?;
    write_reference(folder, length)?;
    Pipeline::new((0..SHARDS).map(Ok), &context).run(
        |shard| write_shard(folder, shard, length, &context),
        |[sites, blocks]| {
            totals = [totals[0] + sites, totals[1] + blocks];
            Ok(())
        },
    )?;
    let ([sites, blocks], bases) = (totals, length * CONTIGS);
    let counts = format!(r#"{{"sites": {sites}, "blocks": {blocks}, "bases": {bases}}}"#);
    Ok(fs::write(folder.join("counts.json"), counts)?)
}

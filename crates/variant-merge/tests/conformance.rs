//! DeepVariant's and Nucleus's own test files, in the folder that `FEEDLINE_PUBLIC_DATA` names.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_tfrecord::Reader;
use feedline_variant_merge::{
    Context, GvcfOptions, Header, Input, InputSet, Variant, VcfReader, VcfWriteOptions, VcfWriter,
    gvcf,
};

#[path = "variants/postprocess_cases.rs"]
mod postprocess_cases;

fn public(project: &str) -> PathBuf {
    let root = std::env::var_os("FEEDLINE_PUBLIC_DATA").expect("FEEDLINE_PUBLIC_DATA is not set");
    let folder = Path::new(&root).join(project);
    assert!(folder.is_dir(), "{} is missing", folder.display());
    folder
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn deepvariants_goldens_byte_for_byte() {
    const CALLS: &str = "golden.postprocess_single_site_output.vcf";
    const GVCF: &str = "golden.postprocess_gvcf_output.g.vcf";
    const HAPLOID: &str = "golden.haploid_chr20.postprocess_single_site_output.vcf";
    let cases = [
        (CALLS, false, CALLS, GVCF),
        ("golden.postprocess_single_site_output.vcf.gz", false, CALLS, GVCF),
        ("derived/calls.tfrecord", false, CALLS, GVCF),
        (CALLS, true, "golden.postprocess_single_site_output.pass_only.vcf", GVCF),
        (HAPLOID, false, HAPLOID, "golden.haploid_chr20.postprocess_gvcf_output.g.vcf"),
    ];
    let (data, folder, context) =
        (public("deepvariant"), tempfile::tempdir().unwrap(), Context::new());
    let (vcf, g_vcf) = (folder.path().join("o.vcf"), folder.path().join("o.g.vcf"));
    let reference = data.join("ucsc.hg19.chr20.unittest.fasta.gz");
    for (calls, pass_only, expected_vcf, expected_gvcf) in cases {
        for shards in ["", "@3"] {
            let blocks = format!("golden.postprocess_gvcf_input.tfrecord.gz{shards}");
            let [calls, blocks] =
                [calls, &blocks].map(|name| InputSet::resolve(data.join(name)).unwrap());
            let options = GvcfOptions::new().pass_only(pass_only);
            gvcf(calls, blocks, &reference, &vcf, &g_vcf, &options, &context).unwrap();
            assert_eq!(text(&vcf), text(data.join(expected_vcf)));
            assert_eq!(text(&g_vcf), text(data.join(expected_gvcf)));
        }
    }
    assert_eq!(context.take_notes(), [""; 0]);
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn nucleus_files_both_ways() {
    let (data, folder, context) = (public("nucleus"), tempfile::tempdir().unwrap(), Context::new());
    let written = |header: &Path, variants: &[Variant]| {
        let header = Header::read(&Input::from_path(header).unwrap(), &context).unwrap();
        let path = folder.path().join("o.vcf");
        let mut writer =
            VcfWriter::create(&path, &header, &VcfWriteOptions::new(), &context).unwrap();
        variants.iter().for_each(|variant| writer.write(variant).unwrap());
        writer.finish().unwrap();
        text(path)
    };
    for name in ["sites", "samples", "allele_depth", "vaf", "phaseset", "likelihoods"] {
        let suffix = if name == "likelihoods" { "_input" } else { "" };
        let golden = Reader::open(data.join(format!("test_{name}.vcf.golden.tfrecord"))).unwrap();
        let golden: Vec<_> =
            golden.map(|payload| Variant::decode(&payload.unwrap()).unwrap()).collect();
        let reader = VcfReader::open(data.join(format!("test_{name}{suffix}.vcf"))).unwrap();
        assert_eq!(reader.lossy(true).map(Result::unwrap).collect::<Vec<_>>(), golden, "{name}");

        let mut outputs = vec![data.join(format!("derived/test_{name}.rewritten.vcf"))];
        outputs.extend((name == "likelihoods").then(|| data.join("test_likelihoods_output.vcf")));
        outputs.iter().for_each(|path| assert_eq!(written(path, &golden), text(path), "{name}"));
    }
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn deepvariants_postprocessing_byte_for_byte() {
    let table = public("deepvariant").join("postprocess_cases.tsv");
    let fasta = "ucsc.hg19.chr20.unittest.fasta.gz";
    assert_eq!(postprocess_cases::check_all(&table, fasta, &Context::new()), 19);
}

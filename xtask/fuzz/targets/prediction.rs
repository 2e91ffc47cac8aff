#![no_main]

use feedline::tfrecord::Framing;
use feedline::variant_merge::{
    CallVariantsOutput, MultiallelicMode, PostprocessOptions, Release, postprocess,
};
use feedline_fuzz::{framing, put, scratch, seeds, target};

const READS: &[u8] = b"name\tphase\tregion\nr\t1\t1\ns\t2\t1\nr\t2\t2\ns\t1\t2\n";

fn seeds() -> seeds::Seeds {
    let names = ["edges-00000-of-00001.tfrecord.gz", "conflicts-00000-of-00002.tfrecord.gz"];
    seeds::payloads::<Framing>(seeds::vectors("variant-merge", &names))
}

target!(seeds(), |case| {
    let payloads = case.parts();
    for prediction in payloads.iter().filter_map(|it| CallVariantsOutput::decode(it).ok()) {
        let mut again = Vec::new();
        prediction.encode(&mut again);
        CallVariantsOutput::check(&again).unwrap();
    }
    let mut options = PostprocessOptions::new().haploid_contigs(["chrX"]);
    if case.one_in(2) {
        let reads = if case.one_in(5) { case.data } else { READS };
        options = (options.release(Release::V1_10_0Beta))
            .multiallelic_mode(MultiallelicMode::Product)
            .resolve_call_variants_outputs_by_model(case.one_in(7))
            .phased_reads_input_path(put("reads.tsv", reads));
    }
    let infile = put("predictions", &framing::framed::<Framing>(&payloads));
    let reference = seeds::vector_path("variant-merge", "postprocess/ref.fa");
    postprocess(infile, reference, scratch("out.vcf"), &options, &case.context).map(drop)
});

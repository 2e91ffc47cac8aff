#![no_main]

use feedline::recordio::{Framing, Index, IndexedReader, Multipart};
use feedline_fuzz::{BORDER, file, framing, seeds, target, tolerate};

fn seeds() -> seeds::Seeds {
    let index = seeds::texts(&["0\t0\n1\t12\n", "a\t0\r\nb\t32\r\n"]);
    let files = seeds::vectors("recordio", &[".rec", ".pbr"]).into_iter();
    files.zip(index.iter().cycle()).map(|(data, index)| [&data, BORDER, index].concat()).collect()
}

target!(seeds(), |case| {
    let ([data, index], context) = (case.first_parts(), &case.context);
    let multipart = case.pick(&[Multipart::Auto, Multipart::Escaped, Multipart::Chunked]);
    framing::read(case, data, Framing::new().multipart(multipart));
    let index = if case.one_in(3) {
        Index::build(&file(data), context)?
    } else {
        Index::read(&file(index), context)?
    };
    tolerate(index.verify(&file(data), context));
    let reader = IndexedReader::new(&file(data), index, context)?;
    reader.get_by_key("1")?;
    (0..reader.len()).try_for_each(|position| reader.get(position).map(drop))
});

use crate::{Folder, vectors};

fn values(folder: &Folder, name: &str) -> String {
    folder.ok(&format!("convert {name} - --to csv")).replace("0.0,", "0,").replace("0.0\n", "0\n")
}

#[test]
fn cumulative_aggregates_are_those_of_systemds_from_and_to_any_format() {
    let folder = Folder::copy_of(&vectors("sparse-matrix").join("cum/exact"));
    folder.ok("convert in.bin in.npy");
    for aggregate in ["sum", "prod", "min", "max"] {
        let expected = values(&folder, &format!("cum{aggregate}.mtx"));
        for (input, output) in [("in.bin", "out"), ("in.mtx", "out.csv"), ("in.npy", "out.ijv")] {
            folder.ok(&format!("cumulative {aggregate} {input} {output}"));
            assert_eq!(values(&folder, output), expected, "{aggregate} {input}");
        }
    }
    assert!(folder.ok("inspect out").contains("binary-block"));
}

#[test]
fn a_table_keeps_its_names_and_its_label() {
    let folder = Folder::new();
    folder.write("t.csv", "a,y,b\n1,5,2\n3,6,4\n");
    assert_eq!(folder.ok("cumulative sum t.csv - --label y"), "a,y,b\n1.0,5,2.0\n4.0,6,6.0\n");
    assert_eq!(
        folder.ok("cumulative sum t.csv - --along-rows"),
        "a,y,b\n1.0,6.0,8.0\n3.0,9.0,13.0\n"
    );
}

#[test]
fn one_convert_reblocks_and_migrates_and_a_lost_part_is_noticed() {
    let folder = Folder::copy_of(&vectors("sparse-matrix").join("block"));
    folder.ok("convert ragged.bin cells --to binary-cell --compression lz4");
    folder.ok("convert cells blocks --to binary-block --block-size 4 --shards 3");
    assert_eq!(values(&folder, "blocks"), values(&folder, "ragged.mtx"));
    assert_eq!(folder.ok("count blocks"), "23\n");
    let found = folder.ok("inspect blocks");
    assert!(found.contains("4 x 4") && found.contains("systemds"), "{found}");
    assert!(folder.ok("inspect cells").contains("systemml"));

    folder.ok("verify blocks cells");
    let mut parts = folder.0.path().join("blocks").read_dir().unwrap();
    std::fs::remove_file(parts.next().unwrap().unwrap().path()).unwrap();
    folder.fails("verify blocks cells", 1, &["blocks", "391"]);
}

#[test]
fn a_vector_takes_neither_an_index_of_pandas_nor_a_changed_integer() {
    let folder = Folder::new();
    folder.write("t.csv", "x,label,__index_level_0__\n1,0,7\n");
    assert_eq!(folder.ok("convert t.csv - --to libsvm"), "0 1:1\n");
    let long = 9_007_199_254_740_993_u64;
    for (name, text) in [
        ("label.libsvm", format!("{long} 1:1\n")),
        ("value.libsvm", format!("0 1:1\n1 1:2 2:3 3:4 4:5 5:6 6:7 7:8 8:{long}\n")),
        ("t.ijv", format!("1 1 1\n1 2 {long}\n")),
    ] {
        folder.write(name, &text);
        folder.fails(&format!("cat {name}"), 1, &["would become 9007199254740992"]);
        folder.write(name, text.replace("993", "993.0"));
        folder.ok(&format!("cat {name}"));
    }
}

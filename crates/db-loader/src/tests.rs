use super::*;
use devrt_db_format::database;

const WANTED: &str = "size=8,exec_op=thread,type=r2c";

/// Writes a database of one kernel, after `edit` has had its say.
fn write(folder: &Path, target: &str, edit: impl FnOnce(&mut Kernel)) -> PathBuf {
    let manifest = Manifest::open(None).unwrap();
    let build = Build {
        name: "fft".to_owned(),
        source: manifest.source_hash.clone(),
        target: target.parse().unwrap(),
        compiler: "22.1.8".parse().unwrap(),
        cuda: "13.0.88".parse().ok(),
    };
    let path = folder.join(build.file_name());
    let configuration = manifest.schema.configuration(WANTED).unwrap().to_string();
    let mut kernel = Kernel { build, configuration, image: b"an image".to_vec() };
    edit(&mut kernel);
    files::write_atomically(&path, &database::encode(&[kernel]).unwrap()).unwrap();
    path
}

fn loader(places: &[&Path], clang: Option<u64>, cuda: Option<u64>) -> Loader {
    let places = places.iter().map(PathBuf::from).collect();
    Loader::new(Manifest::open(None).unwrap(), Options { places, compile: false, clang, cuda })
}

#[test]
fn the_most_specific_kernel_that_runs_is_chosen() {
    let folder = files::scratch_folder().unwrap();
    for target in ["sm_80", "sm_86", "sm_90", "sm_90a", "x86-64", "x86-64-v3"] {
        write(folder.path(), target, |_| ());
    }
    write(folder.path(), "sm_89", |kernel| kernel.configuration.push('1'));
    let loader = loader(&[folder.path()], None, None);
    let chosen = |name| Some(loader.get(WANTED, device(name).unwrap()).ok()?.kernel.build.target);
    for (device, expected) in [
        ("sm_80", "sm_80"),
        ("sm_89", "sm_86"),
        ("sm_90", "sm_90a"),
        ("sm_75", "none"),
        ("sm_100", "none"),
        ("x86-64-v2", "x86-64"),
        ("x86-64-v4", "x86-64-v3"),
    ] {
        assert_eq!(chosen(device), expected.parse().ok(), "{device}");
    }
}

#[test]
fn a_stale_or_damaged_kernel_is_passed_over_with_a_reason() {
    let folder = files::scratch_folder().unwrap();
    let [absent, stale, damaged, good] = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
    write(&stale, "sm_90", |kernel| kernel.build.source = "0123".to_owned());
    let file = write(&damaged, "sm_90", |_| ());
    let mut bytes = files::read(&file).unwrap().to_vec();
    let image = bytes.windows(8).position(|window| window == b"an image").unwrap();
    bytes[image] ^= 1;
    files::write(&file, bytes).unwrap();
    let file = write(&good, "sm_90", |_| ());

    let sm_90 = device("sm_90").unwrap();
    let found = loader(&[&absent, &stale, &damaged, &file], None, None).get(WANTED, sm_90).unwrap();
    assert_eq!((&*found.kernel.image, found.origin), (&b"an image"[..], Origin::Database(file)));
    assert_eq!(found.misses.len(), 3);
    for (miss, expected) in found.misses.iter().zip(["no fft-*.db", "is stale", "checksum"]) {
        assert!(miss.contains(expected), "{miss}");
    }
    for (clang, cuda, expected) in [(Some(19), None, "clang 22.1.8"), (None, Some(12), "CUDA 13")] {
        let error = loader(&[&good], clang, cuda).get(WANTED, sm_90).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_standard_places_are_beside_the_caller() {
    let folder = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let places = Options::default().places;
    assert!(places.windows(2).any(|pair| pair == [folder.clone(), folder.join("devrt")]));
}

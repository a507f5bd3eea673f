use super::*;

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

#[test]
fn lists_take_any_separator_and_spelling() {
    let list = parse_list(" 80;SM_90a, gfx90a:xnack+:sramecc-\tx86_64 sm_80").unwrap();
    let names: Vec<_> = list.iter().map(Target::to_string).collect();
    assert_eq!(names, ["sm_80", "sm_90a", "gfx90a:sramecc-:xnack+", "x86-64"]);
    for bad in ["", ";", "sm_", "sm_9", "sm_+90", "sm_90b", "gfx90a:xnack", "gfx90a:xnack+:xnack-"]
    {
        assert!(parse_list(bad).is_err(), "{bad:?}");
    }
}

#[test]
fn compatibility_follows_the_vendors_rules() {
    for (code, image, serves) in [
        ("sm_80", "sm_86", true),
        ("sm_86", "sm_80", false),
        ("sm_80", "sm_90", false),
        ("sm_90", "sm_90a", true),
        ("sm_90a", "sm_90", false),
        ("sm_100a", "sm_103a", false),
        ("sm_100f", "sm_103f", true),
        ("sm_100f", "sm_103", false),
        ("sm_100f", "sm_101f", false),
        ("gfx90a", "gfx90a:xnack+", true),
        ("gfx90a:xnack+", "gfx90a", false),
        ("gfx90a:xnack-", "gfx90a:xnack+", false),
        ("gfx908", "gfx90a", false),
        ("x86-64-v2", "x86-64-v3", true),
        ("x86-64-v4", "x86-64-v3", false),
        ("x86-64", "sm_90", false),
    ] {
        assert_eq!(target(code).serves(target(image)), serves, "{code} in {image}");
    }
}

#[test]
fn names_round_trip_and_the_exact_target_is_best() {
    let pieces =
        ["sm_", "gfx", "8", "9", "0", "10", "12", "3", "a", "f", ":xnack+", ":sramecc-", "é"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut targets: Vec<Target> = (0..20_000)
        .map(|_| (0..rng.usize(1..6)).map(|_| rng.choice(pieces).unwrap()).collect::<String>())
        .filter_map(|name| name.parse().ok())
        .collect();
    targets.sort();
    targets.dedup();
    assert!(targets.len() > 100);
    for &image in &targets {
        assert_eq!(target(&image.to_string()), image);
        assert_eq!(image.best_of(targets.iter().copied()), Some(image));
    }
}

#[test]
fn targets_fall_into_generations() {
    let targets = ["sm_52", "sm_61", "sm_72", "sm_75", "sm_87", "sm_89", "sm_90a", "sm_120a"];
    let expected = ["legacy", "pascal", "volta", "turing", "ampere", "ada", "hopper", "blackwell"];
    assert_eq!(targets.map(|name| Sm::parse(name).unwrap().generation()), expected);
}

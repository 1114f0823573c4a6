//! Whatever a config holds, loading it gives settings or a `ConfigError`.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::config::echidna::EchidnaFile;
use crate::config::keys::{ConfigFile, all_keys};

fn paths() -> Vec<String> {
    let schemas = [json_schema(), EchidnaFile::schema()];
    schemas.iter().flat_map(all_keys).map(|(path, _)| path).collect()
}

fn values() -> impl Strategy<Value = String> {
    let odd = [
        "0",
        "-1",
        "18446744073709551615",
        "1e77",
        "''",
        "null",
        "true",
        ".nan",
        "'{['",
        "*a",
        "!t x",
    ];
    let leaf = prop_oneof![select(odd.to_vec()).prop_map(String::from), "[0-9a-fx_.é/]{1,6}"];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3)
                .prop_map(|items| format!("[{}]", items.join(","))),
            (inner.clone(), inner).prop_map(|(key, value)| format!("{{{key}: {value}}}")),
        ]
    })
}

fn loads_or_is_refused(text: &str) -> bool {
    match settings(text, "") {
        Ok(settings) => settings.campaign.workers > 0 && settings.compile.target.is_absolute(),
        Err(error) => error.is::<ConfigError>(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(400))]

    #[test]
    fn any_value_under_any_key(path in select(paths()), value in values()) {
        let text = path.rsplit('.').fold(value, |value, key| format!("{{{key}: {value}}}"));
        prop_assert!(loads_or_is_refused(&text));
    }

    #[test]
    fn a_damaged_example(at: Index, cut in 0..40usize, noise in "[\\[\\]{}:,&*!|>'\"#<?\t\r\n\0 é-]{0,4}") {
        let mut text = include_str!("../../../medusa.example.yaml").to_owned();
        let start = at.index(text.len());
        text.replace_range(start..text.len().min(start + cut), &noise);
        prop_assert!(loads_or_is_refused(&text));
    }
}

//! The pages that restate what the code knows.

use wholestage::Setting;

#[test]
fn every_setting_has_its_row() {
    let row = |setting: &Setting| {
        let default = match setting.default {
            Some("") => "none".into(),
            Some(value) => format!("`{value}`"),
            None => "unset".into(),
        };
        format!("| `{}` | {default} | {} |\n", setting.key, setting.description())
    };
    let table = String::from_iter(Setting::all().iter().map(row));
    let page = include_str!("../../docs/settings.md");
    assert!(page.contains(&format!("---|\n{table}\n")), "docs/settings.md should have:\n{table}");
}

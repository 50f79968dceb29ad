//! The settings of a context.

#[derive(Clone, Debug)]
pub struct Settings {
    pub ansi: bool,
    pub time_zone: jiff::tz::TimeZone,
    pub factory_mode: FactoryMode,
    pub codegen_min_rows: u64,
    pub codegen_fallback: bool,
    pub huge_method_limit: usize,
    pub code_cache_entries: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactoryMode {
    Fallback,
    CodegenOnly,
    NoCodegen,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            ansi: true,
            time_zone: jiff::tz::TimeZone::UTC,
            factory_mode: FactoryMode::Fallback,
            codegen_min_rows: 20_000,
            codegen_fallback: true,
            huge_method_limit: 65_535,
            code_cache_entries: 1000,
        }
    }
}

//! Under libFuzzer, which follows coverage. `TARGET` is the name of a folder in `seeds`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    masthead_fuzz::target(&std::env::var("TARGET").expect("TARGET names a folder of seeds"))(bytes);
});

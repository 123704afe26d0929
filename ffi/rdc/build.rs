//! The sampling thread outlives `rdc_module_destroy` by a moment, so RDC's dlclose must not unmap its code.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}

backplane_add_rust_plugin(soft_dtw soft_dtw.rs OPTIONAL)

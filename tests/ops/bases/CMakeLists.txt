backplane_add_plugin(formulas formulas.cpp KERNELS)
configure_file(formulas.toml ${BACKPLANE_PLUGIN_OUTPUT_DIRECTORY}/formulas.toml COPYONLY)
add_dependencies(test_ops_bases formulas)

# All but every_function, whose gradient is not a derivative.
set(operators blend sum_of_squares scaled_sum softened_rms max_log max_exp exp_of_min)
list(TRANSFORM operators PREPEND --op=)
add_test(NAME ops_bases_gradcheck COMMAND backplane_gradcheck_program ${BACKPLANE_PLUGIN_OUTPUT_DIRECTORY}/formulas.toml
                                          ${operators} --effort quick --timeout 100)

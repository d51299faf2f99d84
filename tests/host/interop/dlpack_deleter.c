/* A deleter in a library of its own, which a test can put where another producer's would lie. */
__attribute__((visibility("default"))) void delete_nothing(void* managed) { (void)managed; }

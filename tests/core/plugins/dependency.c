double supplied_elsewhere(void) { return 1; }

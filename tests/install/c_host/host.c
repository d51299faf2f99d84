/* Prints the library that a standard operator came from. */
#include <backplane/abi.h>
#include <stdio.h>

int main(void) {
  const bp_api* api = bp_host_api(1);
  const bp_operator* op = api->find_operator("exp");
  puts(op != NULL ? api->operator_info(op)->library : api->last_error());
  return op == NULL;
}

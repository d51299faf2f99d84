/* Python's interpreter, as a program of this build. A sanitizer's runtime must be in the program, not in a module. */
#include <Python.h>

int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }

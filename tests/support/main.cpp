#define BOOST_TEST_MODULE backplane
#include <boost/test/unit_test.hpp>

#include <boost/test/unit_test.hpp>
#include <map>

#include "resources/cpus.hpp"
#include "support/scratch.hpp"

namespace {

/// 0 for none. `files` lie in /sys/fs/cgroup.
int quota_with(const std::string& groups, const std::map<std::string, std::string>& files) {
  const Scratch root;
  root.write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) root.write("sys/fs/cgroup/" + name, text + '\n');
  return backplane::internal::cpu_quota(root.path("")).value_or(0);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(cpu_quota)

BOOST_AUTO_TEST_CASE(a_quota_is_rounded_up_to_whole_cpus) {
  BOOST_TEST(quota_with("0::/\n", {{"cpu.max", "200000 100000"}}) == 2);
  BOOST_TEST(quota_with("0::/\n", {{"cpu.max", "250000 100000"}}) == 3);
  BOOST_TEST(quota_with("0::/\n", {{"cpu.max", "1000 100000"}}) == 1);
}

BOOST_AUTO_TEST_CASE(the_tightest_quota_of_a_group_and_its_ancestors_holds) {
  BOOST_TEST(quota_with("0::/a/b:c/d\n", {{"a/cpu.max", "800000 100000"},
                                          {"a/b:c/cpu.max", "300000 100000"},
                                          {"a/b:c/d/cpu.max", "max 100000"},
                                          {"a/other/cpu.max", "100000 100000"}}) == 3);
}

BOOST_AUTO_TEST_CASE(version_1_is_read_wherever_a_container_has_its_group) {
  for (const std::string group : {"cpu/docker/7/job", "cpu/job", "cpu", "cpu,cpuacct"}) {
    BOOST_TEST(quota_with("5:cpuset:/\n4:cpu,cpuacct:/docker/7/job\n0::/\n",
                          {{group + "/cpu.cfs_quota_us", "200000"}, {group + "/cpu.cfs_period_us", "50000"}}) == 4);
  }
}

BOOST_AUTO_TEST_CASE(files_that_set_no_quota_or_make_no_sense_give_none) {
  BOOST_TEST(quota_with("", {}) == 0);
  BOOST_TEST(quota_with("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}) == 0);
  for (const char* text : {"max 100000", "", "100000", "100000 0"})
    BOOST_TEST(quota_with("0::/\n", {{"cpu.max", text}}) == 0);
}

BOOST_AUTO_TEST_SUITE_END()

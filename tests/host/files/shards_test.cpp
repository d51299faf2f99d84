#include <filesystem>

#include "support/expect.hpp"
#include "support/scratch.hpp"

/// A folder as transformers' save_pretrained leaves it.
struct ShardedCheckpoint {
  ShardedCheckpoint() {
    scratch.write("model/config.json", "{}");
    bp::save_safetensors(folder + "/one.safetensors", {{"b", bp::tensor({2.0})}}, {{"format", "pt"}});
    bp::save_safetensors(folder + "/two.safetensors", {{"a", bp::tensor({1.0})}, {"c", bp::tensor({3.0})}});
  }

  std::string with_index(const std::string& text) const {
    return scratch.write("model/model.safetensors.index.json", text);
  }
  bp::Safetensors load_with_map(const std::string& members) const {
    return bp::load_safetensors(with_index(R"({"weight_map": {)" + members + "}}"));
  }

  Scratch scratch;
  std::string folder = scratch.path("model");
  std::string index = with_index(R"({
  "metadata": {"total_size": 24, "more": {"weight_map": [1]}},
  "weight_map": {"a": "two.safetensors", "b": "one.safetensors", "c": "./two.safetensors"}
})");
};

BOOST_FIXTURE_TEST_SUITE(shards, ShardedCheckpoint)

BOOST_AUTO_TEST_CASE(the_index_or_its_folder_reads_as_one_file) {
  const std::string as_edited = scratch.write("model/edited", "{\r\n\"weight_map\": {\"b\": \"one.safetensors\"}}");
  BOOST_TEST(is_close(bp::load_safetensors(as_edited)["b"], {2.0}));
  for (const std::string& path : {index, folder, folder + '/'}) {
    const bp::Safetensors file = bp::load_safetensors(path);
    BOOST_TEST_REQUIRE(file.tensors.size() == 3);
    BOOST_TEST((file.tensors[1].name == "b" && file["b"].item() == 2 && file["c"].item() == 3));
    BOOST_TEST((bp::load_safetensors_metadata(path) == bp::Metadata{{"format", "pt"}, {"total_size", "24"}}));
    const bp::NamedTensors targets{{"a", bp::zeros({1})}, {"b", bp::zeros({1})}, {"c", bp::zeros({1})}};
    bp::restore(path, targets);
    BOOST_TEST((targets[0].tensor.item() == 1 && targets[1].tensor.item() == 2));
  }
}

BOOST_AUTO_TEST_CASE(a_folder_must_hold_exactly_one_checkpoint) {
  std::filesystem::copy(folder + "/one.safetensors", folder + "/model.safetensors");
  CHECK_FAILS(bp::load_safetensors(folder), "both \"model.safetensors\" and \"model.safetensors.index.json\"");
  std::filesystem::remove(index);
  BOOST_TEST(bp::load_safetensors(folder).contains("b"));
  std::filesystem::remove(folder + "/model.safetensors");
  CHECK_FAILS(bp::load_safetensors(folder), "\"one.safetensors\" and \"two.safetensors\", and no index");
  std::filesystem::remove(folder + "/one.safetensors");
  BOOST_TEST(bp::load_safetensors(folder).contains("a"));
}

BOOST_AUTO_TEST_CASE(shards_may_be_links_as_in_a_download_cache) {
  std::filesystem::rename(folder + "/one.safetensors", scratch.path("blob"));
  std::filesystem::create_symlink("../blob", folder + "/one.safetensors");
  std::filesystem::rename(index, scratch.path("index blob"));
  std::filesystem::create_symlink("../index blob", index);
  BOOST_TEST(is_close(bp::load_safetensors(index)["b"], {2.0}));
}

BOOST_AUTO_TEST_CASE(an_index_cannot_name_a_file_outside_its_folder) {
  bp::save_safetensors(scratch.path("outside"), {{"a", bp::scalar(1)}});
  for (const std::string& path : {std::string("../outside"), std::string("x/../../outside"), scratch.path("outside")})
    CHECK_FAILS(load_with_map(R"("a": ")" + path + '"'), "tensor \"a\"", "within the index's folder");
  for (const std::string path : {"", R"(one.safetensors\u0000x)"})
    CHECK_FAILS(load_with_map(R"("b": ")" + path + '"'), "no name of a file");
  CHECK_FAILS(load_with_map(R"("a": "model.safetensors.index.json")"), "looks like JSON");
}

BOOST_AUTO_TEST_CASE(the_index_decides_between_shards_and_drops_no_tensor) {
  BOOST_TEST(load_with_map(R"("a": "two.safetensors")").contains("c"));
  bp::save_safetensors(folder + "/one.safetensors", {{"a", bp::tensor({9.0})}, {"b", bp::tensor({2.0})}});
  BOOST_TEST(load_with_map(R"("a": "two.safetensors", "b": "one.safetensors")")["a"].item() == 1);
  CHECK_FAILS(load_with_map(R"("c": "two.safetensors", "b": "one.safetensors")"), "\"a\" is in another shard too");
}

BOOST_AUTO_TEST_CASE(a_missing_or_damaged_shard_is_named_and_nothing_changes) {
  const bp::NamedTensors targets{{"b", bp::zeros({1})}};
  std::filesystem::resize_file(folder + "/two.safetensors", 20);
  CHECK_FAILS(bp::restore(index, targets, {.allow_extra = true}), "shard \"two.safetensors\"", "cut short");
  std::filesystem::remove(folder + "/two.safetensors");
  CHECK_FAILS(bp::restore(index, targets, {.allow_extra = true}), "shard \"two.safetensors\"", "No such file");
  BOOST_TEST(targets[0].tensor.item() == 0);
  CHECK_FAILS(load_with_map(R"("z": "one.safetensors")"), "\"z\" in shard \"one.safetensors\", which lacks it");
}

BOOST_AUTO_TEST_CASE(a_malformed_index_names_its_fault) {
  CHECK_FAILS(bp::load_safetensors(folder + "/config.json"), "no \"weight_map\"");
  CHECK_FAILS(load_with_map("\n\n\"a\" 1"), "not valid JSON at its line 3");
  CHECK_FAILS(load_with_map(R"("a": 1)"), "tensor \"a\"", "must be the name of a file");
  CHECK_FAILS(load_with_map(R"("a": {"b": "x"})"), "tensor \"a\"", "an object");
  CHECK_FAILS(load_with_map(R"("a": "x", "a": "y")"), "tensor \"a\"", "twice");
  CHECK_FAILS(bp::load_safetensors(with_index(R"({"weight_map": []})")), "must be an object");
  CHECK_FAILS(bp::load_safetensors(with_index("[]")), "must be a JSON object");
  CHECK_FAILS(bp::load_safetensors(with_index(std::string("{\0 \0 \0}\0", 8))), "UTF-16");
}

BOOST_AUTO_TEST_CASE(an_index_beyond_the_limits_is_refused) {
  CHECK_FAILS(load_with_map(std::string(100'000, '[')), "more than 16 deep");
  CHECK_FAILS(load_with_map(std::string(1'000'000, ':')), "more than 1000000 keys");
  std::filesystem::resize_file(index, 33 << 20);
  CHECK_FAILS(bp::load_safetensors(index), "the limit is 32 MiB");
}

BOOST_AUTO_TEST_SUITE_END()

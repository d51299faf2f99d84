// All that a host needs.
#pragma once

#include <backplane/core.hpp>
#include <backplane/graph_text.hpp>
#include <backplane/npy.hpp>
#include <backplane/ops.hpp>
#include <backplane/optimizer.hpp>
#include <backplane/safetensors.hpp>
#include <iostream>

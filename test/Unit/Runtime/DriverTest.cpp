// The CUDA and HIP devices, on the stand-in for their drivers.

#include "Harness.h"
#include "StandInDriver.h"

#include <thread>

namespace mlir::tile::runtime::test {
namespace {

using standin::getDriver;
using testing::ElementsAre;
using testing::HasSubstr;

Stream getStream(intptr_t number) { return std::bit_cast<Stream>(number); }

const Recipe kPlain = {"%n: i64", "", "%n for %n"};

/// Its parameters are n, then two workspaces of n bytes: one to use as it is, and one zeroed.
const Recipe kWorking = {"%n: i64",
                         "%any = tile.workspace [%n] : !tile.array<?xi8>\n"
                         "%zeros = tile.workspace [%n] zeroed : !tile.array<?xi8>",
                         "%c1 for %c1 with %any, %zeros : !tile.array<?xi8>, !tile.array<?xi8>"};

struct Vendor {
  Result<std::shared_ptr<Gpu>> (*open)(int, const char *);
  const char *target;
};
constexpr Vendor kCuda = {openCudaDevice, "sm_90a"}, kHip = {openHipDevice, "gfx942"};

class OnStandIn : public testing::Test {
protected:
  explicit OnStandIn(Vendor vendor) : vendor(vendor) {
    getDriver().driver = {};
    standin::getCurrentDevice() = -1;
  }

  Gpu &getGpu(int ordinal = 0) {
    if (!gpu)
      gpu = *vendor.open(ordinal, standin::getLibraryPath());
    return *gpu;
  }

  Recipe target(Recipe recipe) const {
    recipe.target = vendor.target;
    return recipe;
  }

  /// Makes the kernel of `kWorking` check its workspaces and leave them dirty.
  void checkWorkspaces() {
    getDriver()->parameterCount = 7;
    getDriver()->run = [this](const standin::Launch &launch) {
      auto get = [&](size_t parameter) {
        EXPECT_EQ(launch.parameters[parameter] % 256, 0);
        return std::span(std::bit_cast<char *>(launch.parameters[parameter]), launch.parameters[0]);
      };
      std::ranges::fill(get(1), 1);
      cleanRuns += std::ranges::count(get(4), 0) == launch.parameters[0];
      std::ranges::fill(get(4), 1);
    };
  }

  Vendor vendor;
  std::shared_ptr<Gpu> gpu;
  int cleanRuns = 0;
};

struct Cuda : OnStandIn {
  Cuda() : OnStandIn(kCuda) {}
};
struct Hip : OnStandIn {
  Hip() : OnStandIn(kHip) {}
};
/// Whether it is CUDA, and whether the GPU has memory pools.
struct Driver : OnStandIn, testing::WithParamInterface<std::tuple<bool, bool>> {
  Driver() : OnStandIn(std::get<0>(GetParam()) ? kCuda : kHip) {
    getDriver()->hasMemoryPools = std::get<1>(GetParam());
  }
};
INSTANTIATE_TEST_SUITE_P(, Driver, testing::Combine(testing::Bool(), testing::Bool()),
                         [](const auto &info) {
                           return std::string(std::get<0>(info.param) ? "Cuda" : "Hip") +
                                  (std::get<1>(info.param) ? "" : "WithoutPools");
                         });

TEST_P(Driver, SaysWhyItCannotBeOpened) {
  EXPECT_THAT(describe(vendor.open(0, "no-such-driver.so")),
              HasSubstr("is not installed (no-such-driver.so"));
  EXPECT_THAT(describe(vendor.open(0, "libm.so.6")),
              testing::ContainsRegex("lacks .*GetErrorName; install"));
  EXPECT_THAT(describe(vendor.open(2, standin::getLibraryPath())),
              HasSubstr("GPU 2 could not be opened"));
}

TEST_P(Driver, LaunchesOnItsDeviceAndTheCallersStream) {
  PlannedKernel kernel(target(kPlain));
  getDriver()->parameterCount = 1;
  standin::getCurrentDevice() = 0;
  ASSERT_EQ(kernel.launch({int64_t{77}}, getGpu(1), getStream(5)), "ok");
  EXPECT_EQ(standin::getCurrentDevice(), 0);
  EXPECT_EQ(gpu->getName(), "Stand-in");
  EXPECT_EQ(gpu->getDefaultTarget(), vendor.target);

  standin::Launch launch = getDriver()->launches.at(0);
  EXPECT_EQ(launch.device, 1);
  EXPECT_EQ(launch.function->image, "code");
  EXPECT_EQ(launch.function->name, "k");
  EXPECT_EQ(launch.ctas, 77);
  EXPECT_EQ(launch.threads, 128);
  EXPECT_EQ(launch.stream, getStream(5));
  EXPECT_FALSE(launch.cooperative);
  EXPECT_THAT(launch.parameters, ElementsAre(77));
}

TEST_P(Driver, RefusesCodeForAnotherChip) {
  Recipe recipe = kPlain;
  recipe.target = "gfx950";
  EXPECT_THAT(
      PlannedKernel(recipe).launch({int64_t{1}}, getGpu()),
      HasSubstr(std::string(
                    "GPU 0 (Stand-in) cannot run code for gfx950; leave the target out, or give ") +
                vendor.target));
}

TEST_P(Driver, CapsACooperativeLaunchToWhatIsResident) {
  PlannedKernel kernel(target(
      {"%n: i64", "%cap = tile.cap %n limit 1000 cooperative", "%cap for %n", "num_ctas = 8"}));
  ASSERT_EQ(kernel.launch({int64_t{500}}, getGpu()), "ok");
  EXPECT_EQ(getDriver()->launches.at(0).ctas, 16);
  EXPECT_TRUE(getDriver()->launches.at(0).cooperative);
}

TEST_P(Driver, ReportsAKernelThatCannotBeLoadedOrScheduled) {
  Recipe empty = target(kPlain);
  empty.code.bytes = "";
  EXPECT_THAT(PlannedKernel(empty).launch({int64_t{1}}, getGpu()), HasSubstr("could not load 'k'"));
  getDriver()->ctasPerMultiprocessor = 0;
  EXPECT_THAT(PlannedKernel(target(kPlain)).launch({int64_t{1}}, getGpu()),
              HasSubstr("cannot schedule 'k' as CTAs with 128 threads"));
}

TEST_P(Driver, ReportsAFault) {
  getDriver()->fault = standin::kIllegalAddress;
  EXPECT_THAT(describe(getGpu().synchronize()),
              HasSubstr("GPU 0 could not finish its work: it went wrong ("));
}

TEST_P(Driver, WorkspacesAreFreshOnEveryLaunchFromAnyThreadAndStream) {
  constexpr int kThreads = 4, kLaunches = 60;
  PlannedKernel kernel(target(kWorking));
  checkWorkspaces();
  getGpu();
  {
    std::vector<std::jthread> threads(kThreads);
    for (int number = 0; number < kThreads; ++number)
      threads[number] = std::jthread([&, number] {
        for (int64_t k = 0; k < kLaunches; ++k)
          EXPECT_EQ(kernel.launch({k % 10 == 0 ? 100000 : k * 1000}, *gpu, getStream(number / 2)),
                    "ok");
      });
  }
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, kThreads * kLaunches);
  EXPECT_EQ(kernel.generated.size(), 1);
  // No more than a slab and a scratch for each stream are left.
  EXPECT_LE(getDriver()->allocations.size(), 4);
}

TEST_P(Driver, WorkspacesAreFreshOnEveryReplayEvenOfAFirstLaunch) {
  PlannedKernel kernel(target(kWorking));
  checkWorkspaces();
  getDriver()->beginCapture(getStream(1));
  ASSERT_EQ(kernel.launch({int64_t{64}}, getGpu(), getStream(1)), "ok");
  ASSERT_EQ(kernel.launch({int64_t{64}}, *gpu, getStream(2)), "ok");
  ASSERT_EQ(kernel.launch({int64_t{1} << 20}, *gpu, getStream(2)), "ok");
  EXPECT_EQ(standin::getCaptureMode(), 0);
  std::vector<standin::Work> graph = getDriver()->endCapture(getStream(1));
  for (int k = 0; k < 3; ++k) {
    getDriver()->replay(graph, getStream(1));
    ASSERT_EQ(kernel.launch({int64_t{64}}, *gpu, getStream(1)), "ok");
  }
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, 8);
}

TEST_P(Driver, AGridsOwnWorkspacesLeaveTheSharedOnesAlone) {
  PlannedKernel kernel(target(kWorking));
  checkWorkspaces();
  void *memory = nullptr;
  Workspace shared{&memory, 1, true};
  char found = 0;
  auto enqueue = [&] {
    getDriver()->fill(memory, 5, 1, getStream(1));
    // These use up a slab several times.
    for (int k = 0; k < 40; ++k)
      EXPECT_EQ(kernel.launch({int64_t{50000}}, *gpu, getStream(1)), "ok");
    getDriver()->enqueue(getStream(1), [&] { found = *static_cast<char *>(memory); });
    return Status();
  };
  ASSERT_EQ(describe(getGpu().withWorkspaces({&shared, 1}, getStream(1), enqueue)), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(found, 5);
  EXPECT_EQ(cleanRuns, 40);
}

TEST_P(Driver, ALargeWorkspaceIsFreed) {
  PlannedKernel kernel(target(kWorking));
  checkWorkspaces();
  for (int k = 0; k < 3; ++k)
    ASSERT_EQ(kernel.launch({int64_t{1} << 20}, getGpu(), getStream(1)), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, 3);
  EXPECT_TRUE(getDriver()->allocations.empty());
}

TEST_P(Driver, RefusesMoreSharedMemoryThanTheGpuHas) {
  getDriver()->maxSharedBytes = 65536;
  Recipe recipe = target(kPlain);
  recipe.code.sharedBytes = 65537;
  EXPECT_THAT(
      PlannedKernel(recipe).launch({int64_t{1}}, getGpu()),
      HasSubstr("needs 65537 bytes of shared memory, but a CTA of GPU 0 (Stand-in) has 65536"));
}

TEST_P(Driver, NamesAnUnsupportedGpuAndListsTheSupported) {
  getDriver()->major = 7;
  getDriver()->minor = 5;
  getDriver()->amdChip = "gfx1030";
  EXPECT_THAT(describe(vendor.open(1, standin::getLibraryPath())),
              testing::ContainsRegex("GPU 1 .Stand-in. is (sm_75|gfx1030), which is not supported; "
                                     ".* sm_80, sm_86, .* gfx90a, .*gfx1250"));
}

TEST_P(Driver, SaysHowLargeAWorkspaceItCannotHave) {
  EXPECT_THAT(PlannedKernel(target(kWorking)).launch({int64_t{1} << 30}, getGpu()),
              HasSubstr("could not allocate a workspace of 2147483648 bytes"));
  EXPECT_TRUE(getDriver()->launches.empty());
}

TEST_P(Driver, MovesMemoryAndTimesWork) {
  std::array<int, 3> sent = {1, 2, 3}, received = {};
  void *memory = *getGpu().allocate(sizeof(sent));
  ASSERT_EQ(describe(gpu->copy(memory, sent.data(), sizeof(sent), nullptr)), "ok");
  ASSERT_EQ(describe(gpu->copy(received.data(), memory, sizeof(sent), nullptr)), "ok");
  EXPECT_EQ(received, sent);
  EXPECT_EQ(describe(gpu->deallocate(memory)), "ok");
  EXPECT_TRUE(getDriver()->allocations.empty());
  EXPECT_EQ(*static_cast<int64_t *>(*gpu->allocateMapped(8)), 0);

  PlannedKernel kernel(target(kPlain));
  std::array<Argument, 1> arguments = {int64_t{1}};
  EXPECT_EQ(*gpu->time(nullptr, [&] { return kernel.kernel->launch(arguments, *gpu); }), 1.0);
  EXPECT_THAT(describe(gpu->time(nullptr, [&] { return kernel.kernel->launch({}, *gpu); })),
              HasSubstr("takes 1"));
}

TEST_F(Cuda, SmallWorkspacesAreClearedManyAtATime) {
  PlannedKernel kernel(kWorking);
  checkWorkspaces();
  for (int k = 0; k < 100; ++k)
    ASSERT_EQ(kernel.launch({int64_t{8192}}, getGpu()), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, 100);
  EXPECT_EQ(getDriver()->fills, 2);
}

TEST_F(Cuda, ManyStreamsHoldBoundedMemory) {
  PlannedKernel kernel(kWorking);
  checkWorkspaces();
  for (int k = 0; k < 70; ++k)
    ASSERT_EQ(kernel.launch({int64_t{8}}, getGpu(), getStream(k)), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, 70);
  EXPECT_EQ(getDriver()->allocations.size(), 64);
}

TEST_F(Cuda, LargeWorkspacesThatNeedNoZerosShareABoundedScratch) {
  Recipe recipe = kWorking;
  recipe.body = "%m = arith.constant 1048576 : i64\n"
                "%any = tile.workspace [%m] : !tile.array<?xi8>\n"
                "%zeros = tile.workspace [%n] zeroed : !tile.array<?xi8>";
  PlannedKernel kernel(recipe);
  checkWorkspaces();
  for (int k = 0; k < 10; ++k)
    ASSERT_EQ(kernel.launch({int64_t{64}}, getGpu(), getStream(1)), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(getDriver()->fills, 1);
  EXPECT_EQ(getDriver()->launches.front().parameters[1],
            getDriver()->launches.back().parameters[1]);

  for (int k = 2; k <= 6; ++k)
    ASSERT_EQ(kernel.launch({int64_t{64}}, *gpu, getStream(k)), "ok");
  ASSERT_EQ(describe(gpu->synchronize()), "ok");
  EXPECT_EQ(cleanRuns, 15);
  // A slab for each stream, and a scratch for the first four.
  EXPECT_EQ(getDriver()->allocations.size(), 6 + 4);
}

TEST_F(Cuda, StartsEarlyOnlyCodeThatWaitsAndOnlyWhereGraphsCanHoldThat) {
  for (auto [awaits, version] : {std::pair(true, 12030), {false, 13000}, {true, 12020}}) {
    getDriver()->cudaVersion = version;
    gpu = nullptr;
    Recipe recipe = kPlain;
    recipe.code.awaitsStream = awaits;
    ASSERT_EQ(PlannedKernel(recipe).launch({int64_t{1}}, getGpu()), "ok");
    EXPECT_EQ(getDriver()->launches.back().startsEarly, version == 12030);
  }
}

TEST_F(Cuda, OptsIntoLargeSharedMemoryAndClusters) {
  Recipe recipe = kPlain;
  recipe.attributes = "num_ctas = 16";
  recipe.code.cluster = 16;
  recipe.code.sharedBytes = 200000;
  ASSERT_EQ(PlannedKernel(recipe).launch({int64_t{3}}, getGpu()), "ok");
  standin::Launch launch = getDriver()->launches.at(0);
  EXPECT_THAT((std::array{launch.ctas, launch.cluster, launch.sharedBytes}),
              ElementsAre(48, 16, 200000));
  EXPECT_EQ(standin::getCurrentDevice(), -1);

  getDriver()->largestCluster = 8;
  EXPECT_THAT(
      PlannedKernel(recipe).launch({int64_t{3}}, *gpu),
      testing::ContainsRegex("cannot schedule 'k' as clusters of 16 CTAs .*; lower num_ctas"));
  recipe.code.sharedBytes = 232449;
  EXPECT_THAT(PlannedKernel(recipe).launch({int64_t{3}}, *gpu),
              HasSubstr("needs 232449 bytes of shared memory"));
}

TEST_F(Cuda, TakesWhatEachGenerationCanRun) {
  auto open = [](int major, int minor) {
    getDriver()->major = major;
    getDriver()->minor = minor;
    return openCudaDevice(0, standin::getLibraryPath());
  };
  EXPECT_EQ(*(*open(8, 9))->getFormat("sm_80"), Format::Binary);
  EXPECT_EQ(*(*open(9, 0))->getFormat("sm_90a"), Format::Binary);
  EXPECT_THAT(describe((*open(8, 0))->getFormat("sm_90a")), HasSubstr("or give sm_80"));
  EXPECT_THAT(describe((*open(10, 0))->getFormat("sm_90a")), HasSubstr("or give sm_100"));
  EXPECT_THAT(describe((*open(8, 6))->getFormat("sm_89")), HasSubstr("or give sm_86"));
  EXPECT_EQ(*(*open(10, 3))->getFormat("sm_100"), Format::Binary);
  EXPECT_EQ(*(*open(11, 0))->getFormat("sm_100"), Format::Assembly);
  EXPECT_EQ(*(*open(12, 1))->getFormat("sm_120"), Format::Binary);

  Recipe recipe = kPlain;
  recipe.target = "sm_80";
  ASSERT_EQ(PlannedKernel(recipe).launch({int64_t{1}}, **open(9, 0)), "ok");
  EXPECT_EQ(getDriver()->functions.at(0).image, "code as assembly");

  getDriver()->devices = 0;
  EXPECT_THAT(describe(open(9, 0)), HasSubstr("CUDA_ERROR_NO_DEVICE"));
}

TEST_F(Cuda, EncodesTensorMapsOfEverySizeAndSwizzle) {
  getDriver()->parameterCount = 6;
  for (auto [name, type, swizzle] :
       {std::tuple("i8", DType::Int8, 32), std::tuple("bf16", DType::BFloat16, 64),
        std::tuple("f32", DType::Float32, 128), std::tuple("f64", DType::Float64, 0)}) {
    std::string array = llvm::formatv("!tile.array<?x?x{0}>", name);
    PlannedKernel kernel(
        {"%x: " + array,
         llvm::formatv("%map = tile.tensor_map %x axes [0, 1] box [32, 8] swizzle {0} : {1}",
                       swizzle, array),
         "%c1 for %c1 with %map : !tile.tensor_map"});
    ASSERT_EQ(kernel.launch({Strided{{70, 5}, {1, 80}, type, 4096}}, getGpu()), "ok");
    standin::TensorMap map = getDriver()->tensorMaps.back();
    EXPECT_EQ(map.elementBytes, getBytes(type));
    EXPECT_EQ(map.swizzle, swizzle);
    EXPECT_EQ(map.data, getStream(4096));
    EXPECT_THAT(map.extents, ElementsAre(70, 5));
    EXPECT_THAT(map.outerStrides, ElementsAre(80 * getBytes(type)));
    EXPECT_THAT(map.box, ElementsAre(32, 8));
    size_t encoded = getDriver()->tensorMaps.size();
    EXPECT_EQ(getDriver()->launches.back().parameters.back(), encoded);
  }
}

TEST_F(Cuda, RefusesMoreCtasThanItsLimit) {
  PlannedKernel kernel(kPlain);
  EXPECT_EQ(kernel.launch({int64_t{INT32_MAX}}, getGpu()), "ok");
  EXPECT_EQ(kernel.launch({(int64_t{1} << 32) + 1}, *gpu), "CUDA cannot launch 4294967297 CTAs");
}

TEST_F(Hip, NeverLetsTheCountOfThreadsWrap) {
  Recipe recipe = target(kPlain);
  recipe.code.sharedBytes = 65536;
  PlannedKernel kernel(recipe);
  ASSERT_EQ(kernel.launch({(int64_t{1} << 25) - 1}, getGpu()), "ok");
  EXPECT_EQ(getDriver()->launches.at(0).ctas, (1 << 25) - 1);
  EXPECT_EQ(getDriver()->launches.at(0).sharedBytes, 0);
  EXPECT_EQ(kernel.launch({(int64_t{1} << 25) + 1}, *gpu),
            "HIP cannot launch 33554433 CTAs of 128 threads");
}

TEST_F(Hip, LaunchesClustersIfItsReleaseCan) {
  getDriver()->amdChip = "gfx1250";
  getDriver()->parameterCount = 1;
  Recipe recipe = {"%n: i64", "%cap = tile.cap %n limit 1000 waves 1", "%cap for %n",
                   "num_ctas = 4"};
  recipe.target = "gfx1250";
  recipe.code.cluster = 4;
  EXPECT_THAT(PlannedKernel(recipe).launch({int64_t{500}}, getGpu()),
              HasSubstr("launches no clusters on GPU 0 (Stand-in); install a later ROCm"));

  getDriver()->hipHasClusters = true;
  gpu.reset();
  ASSERT_EQ(PlannedKernel(recipe).launch({int64_t{500}}, getGpu(), getStream(5)), "ok");
  standin::Launch launch = getDriver()->launches.at(0);
  EXPECT_THAT((std::array{launch.ctas, launch.cluster, launch.threads}), ElementsAre(20, 4, 128));
  EXPECT_EQ(launch.stream, getStream(5));
  EXPECT_FALSE(launch.cooperative);
  EXPECT_THAT(launch.parameters, ElementsAre(500));

  recipe.attributes = "num_ctas = 16";
  recipe.code.cluster = 16;
  ASSERT_EQ(PlannedKernel(recipe).launch({int64_t{500}}, *gpu), "ok");
  EXPECT_EQ(getDriver()->launches.at(1).cluster, 16);
  getDriver()->ctasPerMultiprocessor = 1;
  EXPECT_THAT(
      PlannedKernel(recipe).launch({int64_t{500}}, *gpu),
      testing::ContainsRegex("cannot schedule 'k' as clusters of 16 CTAs .*; lower num_ctas"));
}

TEST_F(Hip, RefusesACooperativeLaunchThatAGraphWouldMiss) {
  Recipe recipe = target({"%n: i64",
                          "%cap = tile.cap %n limit 1000 cooperative\n"
                          "%zeros = tile.workspace [%n] zeroed : !tile.array<?xi8>",
                          "%cap for %n with %zeros : !tile.array<?xi8>", "num_ctas = 2"});
  auto capture = [&](int version) {
    getDriver()->hipVersion = version;
    gpu.reset();
    getDriver()->beginCapture(getStream(1));
    std::string outcome = PlannedKernel(recipe).launch({int64_t{5}}, getGpu(), getStream(1));
    return std::pair(outcome, getDriver()->endCapture(getStream(1)).size());
  };
  EXPECT_THAT(capture(60342134), testing::Pair(HasSubstr("HIP 6.3 cannot capture a kernel"), 0));
  EXPECT_TRUE(getDriver()->launches.empty());
  EXPECT_EQ(PlannedKernel(recipe).launch({int64_t{5}}, *gpu, getStream(1)), "ok");
  EXPECT_THAT(capture(60443482), testing::Pair("ok", 4));
}

TEST_F(Hip, SaysWhenTheGpuHasNoCooperativeLaunches) {
  getDriver()->hasCooperativeLaunch = false;
  PlannedKernel kernel(target(
      {"%n: i64", "%cap = tile.cap %n limit 1000 cooperative", "%cap for %n", "num_ctas = 8"}));
  EXPECT_THAT(kernel.launch({int64_t{5}}, getGpu()),
              HasSubstr("HIP 7.1 has no cooperative launches on GPU 0 (Stand-in); install"));
}

TEST_F(Hip, WithoutPoolsThreadsShareNoSlabThroughThePerThreadStream) {
  getDriver()->hasMemoryPools = false;
  PlannedKernel kernel(target(kWorking));
  checkWorkspaces();
  ASSERT_EQ(kernel.launch({int64_t{64}}, getGpu(), getStream(2)), "ok");
  EXPECT_EQ(cleanRuns, 1);
  EXPECT_TRUE(getDriver()->allocations.empty());
  // Any other stream gets one, and is not waited for.
  ASSERT_EQ(kernel.launch({int64_t{64}}, *gpu, getStream(3)), "ok");
  EXPECT_EQ(cleanRuns, 1);
  EXPECT_EQ(getDriver()->allocations.size(), 1);
}

TEST_F(Hip, RefusesTensorMaps) {
  TensorMap map;
  EXPECT_THAT(describe(getGpu().encodeTensorMap({}, map)), HasSubstr("takes no tensor maps"));
}

} // namespace
} // namespace mlir::tile::runtime::test

cmake_minimum_required(VERSION 3.24)
project(ctxdet VERSION 0.3.0 LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "ctxdet's hot loops use vector extensions: build with GCC or Clang")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CTXDET_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(CTXDET_SANITIZE)
  add_compile_options(-fsanitize=${CTXDET_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${CTXDET_SANITIZE})
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno)

find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS cpp/src/*/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS cpp/src/simd/*.cpp)
list(REMOVE_ITEM core_sources ${simd_sources})
add_library(ctxdet_core STATIC ${core_sources})
add_library(ctxdet::core ALIAS ctxdet_core)
set_target_properties(ctxdet_core PROPERTIES EXPORT_NAME core CXX_VISIBILITY_PRESET hidden)
target_compile_features(ctxdet_core PUBLIC cxx_std_20)
target_compile_definitions(ctxdet_core PRIVATE EIGEN_MPL2_ONLY)
# The ring's margin is defined by a rounded product, which a fused multiply-add would change.
target_compile_options(ctxdet_core PRIVATE -ffp-contract=off)
target_include_directories(ctxdet_core
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>
  PRIVATE cpp/src)
# No public header names Eigen or the JSON parser, so programs that embed the library need neither.
target_include_directories(ctxdet_core SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_link_libraries(ctxdet_core PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)

# Compiles the hot loops for one instruction set, into the namespace of that name.
function(add_simd_level level)
  add_library(ctxdet_${level} OBJECT ${simd_sources})
  target_include_directories(ctxdet_${level} PRIVATE cpp/include cpp/src)
  target_compile_definitions(ctxdet_${level} PRIVATE CTXDET_LEVEL=${level})
  target_compile_options(ctxdet_${level} PRIVATE -ffp-contract=fast -fvisibility=hidden ${ARGN})
  target_sources(ctxdet_core PRIVATE $<TARGET_OBJECTS:ctxdet_${level}>)
endfunction()

add_simd_level(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_simd_level(avx2 -mavx2 -mfma)
  add_simd_level(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  target_compile_definitions(ctxdet_core PRIVATE CTXDET_X86_LEVELS)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  # The bindings are glue, and most of the build's time goes into parsing pybind11.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(_core PRIVATE cpp/src)
  target_link_libraries(_core PRIVATE ctxdet::core)
  install(TARGETS _core DESTINATION ctxdet COMPONENT python)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)  # which the wheel leaves out
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ctxdet)
write_basic_package_version_file(ctxdetConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS ctxdet_core EXPORT ctxdetTargets)
install(DIRECTORY cpp/include/ctxdet TYPE INCLUDE)
install(EXPORT ctxdetTargets NAMESPACE ctxdet:: DESTINATION ${config_dir})
install(FILES cpp/ctxdetConfig.cmake ${PROJECT_BINARY_DIR}/ctxdetConfigVersion.cmake
  DESTINATION ${config_dir})

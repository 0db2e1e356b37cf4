cmake_minimum_required(VERSION 3.24)
project(ctxdet_native_benchmark LANGUAGES CXX)

add_subdirectory(../.. ctxdet)
add_library(native SHARED native.cpp)
target_link_libraries(native PRIVATE ctxdet::core)

cmake_minimum_required(VERSION 3.24)
project(ctxdet_embed LANGUAGES CXX)

find_package(ctxdet 0.1 REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE ctxdet::core)

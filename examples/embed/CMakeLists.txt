cmake_minimum_required(VERSION 3.24)
project(ctxdet_embed LANGUAGES CXX)

find_package(ctxdet 0.3 REQUIRED)
foreach(program detect rescore)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE ctxdet::core)
endforeach()

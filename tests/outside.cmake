# The CMakeLists.txt of a program outside the checkout. scripts/test-package builds it.
cmake_minimum_required(VERSION 3.18)
project(outside C)

find_package(plait 0.1 REQUIRED)
add_executable(by_cmake hello.c)
target_link_libraries(by_cmake plait::plait)
add_executable(by_cmake_static hello.c)
target_link_libraries(by_cmake_static plait::plait_static)

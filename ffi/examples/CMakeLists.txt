cmake_minimum_required(VERSION 3.16)
project(gpulse_examples C CXX)

find_package(gpulse 0.1 REQUIRED)

add_executable(watch watch.c)
target_link_libraries(watch gpulse::gpulse)

add_executable(event_loop event_loop.c)
target_link_libraries(event_loop gpulse::static)

add_executable(phases phases.cpp)
target_link_libraries(phases gpulse::gpulse)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_executable(kernels kernels.cu)
  target_link_libraries(kernels gpulse::gpulse)
endif()

if(TARGET gpulse::freestanding)
  add_executable(freestanding freestanding.c)
  target_link_libraries(freestanding gpulse::freestanding)
endif()

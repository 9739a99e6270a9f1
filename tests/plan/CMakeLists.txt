foreach(name broken build choose matrix)
    plait_test(plan_${name} SOURCES ${name}.c fixture.c USES plait_plan)
endforeach()
target_link_options(test_plan_build PRIVATE LINKER:--wrap=calloc,--wrap=realloc)

plait_test(plan_fabrics SOURCES fabrics.c ground.c fixture.c USES plait_plan)

pkg_check_modules(CLP REQUIRED IMPORTED_TARGET clp)
plait_test(plan_packing SOURCES packing.c ground.c fixture.c USES plait_plan PkgConfig::CLP)

set(MODULE_NAME NoiseAwareDenoise)

# Gathered by pattern, and checked again at each build, so that no new file can be left out.
file(GLOB_RECURSE MODULE_PYTHON_SCRIPTS CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  "${CMAKE_CURRENT_SOURCE_DIR}/${MODULE_NAME}Lib/*.py"
  "${CMAKE_CURRENT_SOURCE_DIR}/noise_aware_denoise/*.py"
  )
file(GLOB_RECURSE MODULE_PYTHON_RESOURCES CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  "${CMAKE_CURRENT_SOURCE_DIR}/Resources/*"
  "${CMAKE_CURRENT_SOURCE_DIR}/noise_aware_denoise/*"
  )
list(FILTER MODULE_PYTHON_RESOURCES EXCLUDE REGEX "\\.py$|__pycache__|/\\.")

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_NAME}.py ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()

cmake_minimum_required(VERSION 3.20.6...3.28)

project(NoiseAwareDenoise)

# example.org is a placeholder: set these three, and scm_url in NoiseAwareDenoise.json, on publishing.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerNoiseAwareDenoise")
set(EXTENSION_ICONURL "https://example.org/SlicerNoiseAwareDenoise/Resources/NoiseAwareDenoise.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerNoiseAwareDenoise/Resources/Screenshots/radiograph.jpg")
set(EXTENSION_CONTRIBUTORS "NoiseAwareDenoise maintainers")
set(EXTENSION_DESCRIPTION "Denoises dental panoramic radiographs and diffusion MRI, and shows the result beside the original. For research use, and not a medical device.")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(NoiseAwareDenoise)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

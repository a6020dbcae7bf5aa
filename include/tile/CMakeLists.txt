add_subdirectory(Conversion)
add_subdirectory(Dialect/Simt/IR)
add_subdirectory(Dialect/Tile/IR)
add_subdirectory(Dialect/Tile/Transforms)

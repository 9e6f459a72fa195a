"""What CMake builds and installs: the extension `_core`, and the files that the Hexagon drivers need."""

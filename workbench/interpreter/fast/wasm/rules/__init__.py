"""How each op is written as WebAssembly. Importing a file registers its rules."""

"""The command line: parse, call the library, print. The library is imported late, for a quick --help."""

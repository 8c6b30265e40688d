# Run as a script: writes to OUTPUT, as a C++ string of hexadecimal digits, a Python program that loads the MODULES of
# the FOLDER. It starts with the folder's _loader.py.
file(READ ${FOLDER}/_loader.py program)
string(APPEND program "\nload({\n")
foreach(module ${MODULES})
  file(READ ${FOLDER}/${module}.py digits HEX)
  string(APPEND program "'${module}': bytes.fromhex('${digits}'),\n")
endforeach()
string(HEX "${program}})\n" digits)
file(WRITE ${OUTPUT} "\"${digits}\"sv\n")

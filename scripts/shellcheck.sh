#!/bin/sh
# Checks every shell script in the project, whether its name or its first line says that it is one.
set -eu
cd "$(dirname "$0")/.."
{
	git ls-files '*.sh'
	git grep -InE '^#!(/usr)?/bin/(env )?(ba)?sh' | sed -n 's/:1:#!.*//p'
} | sort -u | xargs shellcheck

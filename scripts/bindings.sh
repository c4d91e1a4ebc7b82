# shellcheck shell=bash
# What the tests and the benchmarks of the language packages share.

build=${CARGO_TARGET_DIR:-$PWD/target}
export CARGO_TARGET_DIR=$build

# Everything that a run writes goes here, outside the checkout.
projects=$(mktemp -d)
mkdir "$projects/tmp"

# usage: install_package LANGUAGE
# Builds a package as $PROFILE says, and installs it into an empty project, as a user would.
install_package() {
  local packages=$build/packages project=$projects/$1 tools
  [ "${PROFILE:-release}" = release ] || packages=$build/debug/packages
  tools=$(scripts/setup "$1")
  PATH=$tools:$PATH
  scripts/package-binding "$1"
  mkdir "$project"
  case $1 in
  python)
    python3 -m venv --without-pip "$project"
    pip --python "$project/bin/python" install --quiet --disable-pip-version-check --no-index \
      "$packages"/bloomline-*.whl
    # The test runner and the rivals are installed elsewhere, and find the package through this.
    PYTHONPATH=$(echo "$project"/lib/python*/site-packages)
    export PYTHONPATH PYTHONDONTWRITEBYTECODE=1
    ;;
  java)
    JAVA_LIBRARIES=$(scripts/setup java-libraries)
    export JAVA_LIBRARIES
    cp "$packages"/bloomline-*.jar "$project/bloomline.jar"
    ;;
  node)
    echo '{}' >"$project/package.json"
    npm install --prefix "$project" --silent --offline "$packages"/bloomline-*.tgz
    ;;
  esac
}
